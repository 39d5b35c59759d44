"""Third-party models that look at footage."""
