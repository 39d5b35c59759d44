"""Casts and a camera on one canvas, as a model is told of them."""
