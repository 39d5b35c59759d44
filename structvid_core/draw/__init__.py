"""Pictures of casts and cameras, for artists and for models."""
