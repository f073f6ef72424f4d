"""Measures of how well an embedding keeps its original's structure."""
