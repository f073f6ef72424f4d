"""Samples under a metric: dense, sparse and precomputed data, and their reference distances."""
