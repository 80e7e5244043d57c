"""How the models of a whole table code its columns for an RBM, and get them back."""
