"""Recovers what the old sensors would say from how the game moves. `stages/alignment.py` runs it."""
