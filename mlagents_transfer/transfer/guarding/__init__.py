"""Judges whether the source still has its skill in the changed game."""
