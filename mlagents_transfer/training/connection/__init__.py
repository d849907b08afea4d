"""The line to the game: its port, its restarts, and edits that are made between two plays."""
