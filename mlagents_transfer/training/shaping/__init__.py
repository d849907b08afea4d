"""Ways to shape how an agent plays, besides the game's rewards."""
