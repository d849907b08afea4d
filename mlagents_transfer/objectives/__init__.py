"""The loss functions, which take tensors and do not depend on the trainer."""
