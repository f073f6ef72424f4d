"""The eigensolver."""
