"""From the tables people have to the units a model sees, and back."""
