"""Questions that take several embeddings to answer."""
