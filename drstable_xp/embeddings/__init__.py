"""Ways to embed, built on the kernels."""
