"""What is checked before training starts, and how a refusal is worded."""
