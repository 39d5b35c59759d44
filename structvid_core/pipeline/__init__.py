"""Whole jobs, as the nodes and the command line both run them."""
