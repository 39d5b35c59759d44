"""Fitting each performer's motion to their character's build."""
