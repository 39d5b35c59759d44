"""Who is in one picture: boxes, other subjects, and a mask for each body."""
