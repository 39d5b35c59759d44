"""Corrections and roles remember the cast that they were made on, and follow its people into another."""
