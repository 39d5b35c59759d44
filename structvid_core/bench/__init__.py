"""Timing and counting the networks at full size, with random weights."""
