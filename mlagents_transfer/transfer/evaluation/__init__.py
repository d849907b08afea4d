"""Keeps score, and says who plays better."""
