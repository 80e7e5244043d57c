"""Reading and writing models and tables."""
