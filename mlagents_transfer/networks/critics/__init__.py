"""The critics, which estimate returns for training and are never exported."""
