"""What leaves the pack: passes for compositors, and inputs for the Wan models."""
