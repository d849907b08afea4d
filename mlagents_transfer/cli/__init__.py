"""The mlagents-transfer command."""
