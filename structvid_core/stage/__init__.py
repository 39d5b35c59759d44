"""Generated scenes with exact masks, poses, depth, normals and camera."""
