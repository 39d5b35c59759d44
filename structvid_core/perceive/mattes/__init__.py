"""Soft mattes of the characters in a generated video, whichever model made it."""
