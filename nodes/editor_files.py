"""What the editors in web/ are sent besides a node's result."""

import mimetypes
import secrets
import weakref
from collections import deque
from collections.abc import Mapping, Sequence

from aiohttp import web
from comfy_api.latest import io
from comfy_execution.utils import get_executing_context
from server import PromptServer


class Folder:
    """Files that the browser can fetch for as long as this object lives. Nothing is written to disk."""

    def __init__(self, files: Mapping[str, bytes], needs: Sequence["Folder | None"] = ()) -> None:
        self.name = secrets.token_hex(8)
        self.files = files
        self.needs = needs  # kept alive with it
        _FOLDERS[self.name] = self
        _LATEST.append(self)


_FOLDERS: weakref.WeakValueDictionary[str, Folder] = weakref.WeakValueDictionary()
_LATEST: deque[Folder] = deque(maxlen=12)  # for runs that ComfyUI's cache does not hold, such as one that stopped


@PromptServer.instance.routes.get("/structvid/editor/{folder}/{file}")
async def _serve(request: web.Request) -> web.Response:
    folder = _FOLDERS.get(request.match_info["folder"])
    name = request.match_info["file"]
    if folder is None or name not in folder.files:
        raise web.HTTPNotFound
    kind, _ = mimetypes.guess_type(name)
    return web.Response(body=folder.files[name], content_type=kind, headers={"Cache-Control": "max-age=3600"})


def show_before_stopping(output: io.NodeOutput) -> None:
    """A node that raises has no result, and it would go on showing the last one."""
    server = PromptServer.instance
    context = get_executing_context()
    if context is not None and server.client_id is not None:
        node = context.node_id
        message = {"node": node, "display_node": node, "output": output.ui, "prompt_id": context.prompt_id}
        server.send_sync("executed", message, server.client_id)
