"""The plan of a transfer, and one file per method."""
