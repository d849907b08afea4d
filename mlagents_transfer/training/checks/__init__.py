"""The checks that run before training starts, and the wording of their errors."""
