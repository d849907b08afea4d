"""What adapts ML-Agents: its loop, its saving, its self-play, its lessons and its threads."""
