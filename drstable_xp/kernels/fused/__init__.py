"""Optional fused twins of the search kernel."""
