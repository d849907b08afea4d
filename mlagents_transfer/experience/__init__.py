"""Rollout, replay and probe, as preallocated columns."""
