"""Measurements. docs/benchmarks.md holds their current figures."""
