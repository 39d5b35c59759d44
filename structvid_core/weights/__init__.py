"""Recognising, converting, saving and loading model files."""
