"""Whole-body poses for the people of a cast."""
