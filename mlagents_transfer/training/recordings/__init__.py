"""Turns the records of .demo files into steps that can be learnt from."""
