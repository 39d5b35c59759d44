"""Putting characters into footage: close-ups of groups for any generator, and the way back."""
