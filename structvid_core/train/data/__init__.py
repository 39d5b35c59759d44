"""From recordings to the batches of a training step."""
