"""Tensors in, a loss out."""
