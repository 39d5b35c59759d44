"""The camera of a clip, from its background."""
