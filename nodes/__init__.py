"""The ComfyUI nodes. Each module named `*_nodes` lists its own in `NODES`."""

import logging
import pkgutil
from importlib import import_module

from comfy_api.latest import ComfyExtension, io
from server import PromptServer

from .downloads import ROUTES
from .preflight import refuse_whole


class StructVid(ComfyExtension):
    async def on_load(self) -> None:
        server = PromptServer.instance
        server.add_on_prompt_handler(refuse_whole)
        for path, handler in ROUTES.items():
            server.routes.post(path)(handler)

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        nodes = []
        for module in pkgutil.iter_modules(__path__):
            if module.name.endswith("_nodes"):
                try:
                    nodes += import_module(f".{module.name}", __name__).NODES
                except Exception:  # ComfyUI would drop the whole pack, and log no traceback.
                    logging.exception("StructVid could not load %s", module.name)
        for node in nodes:
            node.HAS_INTERMEDIATE_OUTPUT = True  # ComfyUI then sends what a cached node shows, to a page that lacks it.
        return nodes
