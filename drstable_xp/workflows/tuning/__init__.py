"""Choosing the settings of an embedding method."""
