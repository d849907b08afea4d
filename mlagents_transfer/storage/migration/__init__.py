"""Turns what any release stored into today's format, by its content. No other code knows of earlier formats."""
