"""Self-play: who learns, and whom it plays against."""
