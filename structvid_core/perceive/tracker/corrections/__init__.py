"""Putting a cast right by clicks."""
