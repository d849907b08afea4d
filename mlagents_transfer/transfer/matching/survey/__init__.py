"""Finds from the game's data what changed, where names, shapes and the config leave it open."""
