"""Pictures, clips and sound on disk."""
