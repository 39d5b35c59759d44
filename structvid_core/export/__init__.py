"""What leaves the pack for other programs: passes for compositors, and tracks for scoring."""
