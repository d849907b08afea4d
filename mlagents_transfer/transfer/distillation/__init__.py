"""The pieces of the distillation stage."""
