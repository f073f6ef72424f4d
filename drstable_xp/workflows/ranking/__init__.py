"""One ranking of items from many indicators."""
