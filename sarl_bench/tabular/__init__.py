"""Exact SA-MDPs and the paper's theorems."""
