"""Meta-training: from past tasks to the weights and scales of a `models.Banner`."""
