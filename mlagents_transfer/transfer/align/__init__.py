"""Recovers what the old sensors would say from how the game moves. `aligning` is the method."""
