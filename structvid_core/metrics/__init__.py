"""Scores for generated video, from any model."""
