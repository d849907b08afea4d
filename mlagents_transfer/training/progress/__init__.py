"""How a run is going: its current score, its best model, and when it should stop."""
