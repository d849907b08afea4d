"""Plays an exported model as Unity would, for `evaluate` and for a behaviour that is kept as shipped."""
