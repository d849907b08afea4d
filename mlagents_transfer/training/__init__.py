"""The only package that knows the host's training loop."""
