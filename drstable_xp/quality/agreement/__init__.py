"""How far two spaces of the same rows agree: recall, information imbalance, hubness and CKA."""
