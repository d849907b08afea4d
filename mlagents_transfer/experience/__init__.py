"""Rollout and replay buffers, stored as preallocated columns."""
