"""Reward signals, and the losses beside an algorithm's own."""
