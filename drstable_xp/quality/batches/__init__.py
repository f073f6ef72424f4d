"""Scores for data in batches: what each keeps of its own neighbours, and how well they mix."""
