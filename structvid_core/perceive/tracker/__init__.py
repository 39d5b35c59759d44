"""Finding people and following them: a detector, SAM 2.1 and re-identification."""
