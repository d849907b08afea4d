"""Reward signals and auxiliary losses."""
