"""Who is where on every frame, as plain values: masks, poses, edits, roles and the cast file."""
