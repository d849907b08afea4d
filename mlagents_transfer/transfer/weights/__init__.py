"""Moves a source's weights into a changed agent, or refits them."""
