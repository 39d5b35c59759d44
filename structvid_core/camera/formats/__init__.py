"""Camera files. Each format has a module that turns its text into a path and back."""

from .read import camera_sources, read_camera
from .write import format_of, write_camera

__all__ = ["FORMATS", "SUFFIXES", "camera_sources", "format_of", "read_camera", "write_camera"]

# Each format's suffix. COLMAP's model is a folder.
FORMATS = {
    "tum": ".tum",
    "humanvid": ".txt",
    "humanvid-rendered": ".txt",
    "realestate10k": ".txt",
    "colmap": "",
    "nerf": ".json",
    "chan": ".chan",
    "chan-xyz": ".chan",
}
SUFFIXES = (".tum", ".txt", ".json", ".chan", ".csv")
