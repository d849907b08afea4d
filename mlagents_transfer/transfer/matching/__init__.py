"""Matches the changed agent's sensors and actions to those of the source."""
