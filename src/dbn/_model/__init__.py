"""A trained network, and what can be asked of it."""
