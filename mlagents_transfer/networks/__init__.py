"""Torch modules: no files, no trainer."""
