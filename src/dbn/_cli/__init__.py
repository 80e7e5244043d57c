"""The ``dbn`` command."""
