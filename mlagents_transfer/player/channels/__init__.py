"""The player's ends of the side channels."""
