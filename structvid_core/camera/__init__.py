"""Camera paths: named moves, their timing on a clip, and the files that hold them."""
