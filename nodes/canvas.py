"""What a node shows on the canvas before it has a result. web/runs.js listens."""

import base64
from io import BytesIO

from comfy_execution.utils import get_executing_context
from PIL import Image
from server import PromptServer
from torch import Tensor

PREVIEW_SIDE = 512


def _send(event: str, **detail: str) -> None:
    server = PromptServer.instance
    if server.client_id is not None:  # Without one it would go to every open page.
        server.send_sync(event, detail, server.client_id)


def show_problem(node: str, message: str) -> None:
    """On a node other than the one that is running."""
    _send("structvid.problem", node=node, message=message)


def show_progress(picture: Tensor) -> None:
    """A uint8 `[H,W,3]` picture on the running node. ComfyUI's own would stay there, and cover the result."""
    image = Image.fromarray(picture.cpu().numpy())
    image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    jpeg = BytesIO()
    image.save(jpeg, "JPEG")
    address = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    if context := get_executing_context():
        _send("structvid.progress", node=context.node_id, picture=address)
