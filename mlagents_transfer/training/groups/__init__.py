"""Agents that play in groups."""
