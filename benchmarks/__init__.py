"""Benchmarks against peers and the hardware. From the checkout: `python -m benchmarks --help`."""
