"""What Load Model's panel asks of the server: which files are missing, and to download them.

No node calls this, so no workflow can start a download. A request names a model, never a repository or an address.
"""

import asyncio
import logging
import threading
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from ..structvid_core.errors import InputError
from .model_files import Choice


@dataclass
class _State:
    """Of the latest download. There is one at a time, and it goes on when the page is closed."""

    model: str = ""
    running: bool = False
    stopping: bool = False
    file: str = ""
    done: int = 0
    total: int = 0
    problem: str = ""

    def progress(self, file: Path, done: int, total: int) -> None:
        self.file = file.name
        self.done = done
        self.total = total
        if self.stopping:
            raise InputError("The download was stopped. What has arrived is kept, and Download goes on from there.")

    def run(self, choice: Choice) -> None:
        try:
            choice.download(self.progress)
        except Exception as error:  # Nobody else would hear of it in this thread.
            self.problem = str(error)
            if not isinstance(error, InputError):
                logging.exception("StructVid could not download %s", choice.model)
        finally:
            self.running = False


_latest = _State()


async def _body(request: web.Request) -> dict[str, Any]:
    # A page of another site cannot send this type without leave, as it can a form.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType
    try:
        return dict(await request.json())
    except (TypeError, ValueError) as error:
        raise web.HTTPBadRequest from error


def _choice(body: dict[str, Any]) -> Choice:
    connected = [kind for kind in ("vae", "clip_vision") if body.get(kind)]
    return Choice(str(body.get("model")), connected=connected)


async def status(request: web.Request) -> web.Response:
    choice = _choice(await _body(request))
    reply: dict[str, Any] = {"download": asdict(_latest), "missing": [], "problem": ""}
    try:
        missing = await asyncio.to_thread(choice.missing)
        reply["missing"] = [asdict(file) | {"folder": str(file.folder)} for file in missing]
    except InputError as error:
        reply["problem"] = str(error)
    return web.json_response(reply)


async def download(request: web.Request) -> web.Response:
    global _latest
    choice = _choice(await _body(request))
    if not _latest.running:
        _latest = _State(choice.model, running=True)
        threading.Thread(target=_latest.run, args=[choice], daemon=True).start()
    return web.json_response(asdict(_latest))


async def stop(request: web.Request) -> web.Response:
    await _body(request)
    _latest.stopping = True
    return web.json_response(asdict(_latest))


ROUTES = {f"/structvid/model/{handler.__name__}": handler for handler in (status, download, stop)}
