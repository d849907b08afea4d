"""Adapters for ML-Agents' training loop, saving, self-play, curricula and threads."""
