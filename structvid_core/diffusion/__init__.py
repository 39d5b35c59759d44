"""Noise levels, windows, the sampler and the loss, for every backbone."""
