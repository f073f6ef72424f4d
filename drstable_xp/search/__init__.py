"""The exact search, against the array API: nearest samples, and the ranks of given ones."""
