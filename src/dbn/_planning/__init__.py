"""From arguments and data to a list of steps. Every default is chosen here."""
