"""Measures each way to shape how an agent plays."""
