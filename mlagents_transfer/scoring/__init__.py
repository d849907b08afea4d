"""Estimates each player's score with its standard error, and compares players."""
