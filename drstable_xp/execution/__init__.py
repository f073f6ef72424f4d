"""How work is run: row blocks under a memory budget, on threads, a GPU or a cluster."""
