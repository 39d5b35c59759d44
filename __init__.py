"""StructVid, as ComfyUI loads it."""

from typing import Any

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> Any:
    # Imported here because pytest also imports this file, with no ComfyUI around.
    from .nodes import StructVid

    return StructVid()
