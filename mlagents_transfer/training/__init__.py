"""The only package that depends on ML-Agents' training loop."""
