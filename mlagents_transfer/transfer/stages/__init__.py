"""One file for each stage that a run can be in."""
