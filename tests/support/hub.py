"""A mock of Hugging Face on loopback, which serves `folder/OWNER/REPO/...` and records what it is asked for."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub, path = self.server, unquote(urlparse(self.path).path)
        if listed := re.fullmatch(r"/api/models/([^/]+/[^/]+)/tree/main/?", path):
            root = hub.folder / listed[1]
            files = [file.relative_to(root).as_posix() for file in root.rglob("*") if file.is_file()]
            entries = [{"type": "file", "path": name, "size": 0, "oid": "0"} for name in files]
            return self.reply(200, json.dumps(entries).encode())
        asked = re.fullmatch(r"/([^/]+/[^/]+)/resolve/\w+/(.+)", path)
        if not asked or not (hub.folder / asked[1] / asked[2]).is_file():
            return self.reply(404)
        content = (hub.folder / asked[1] / asked[2]).read_bytes()
        start = int(re.sub(r"\D", "", self.headers.get("Range", "0")))
        headers = {"ETag": hashlib.sha256(content).hexdigest(), "X_Repo_Commit": "0" * 40}
        if self.command == "GET":
            hub.fetched.append((asked[2], start))
            hub.open.wait()
            content = hub.spoil(content)
        return self.reply(206 if start else 200, content[start:], **headers)

    do_HEAD = do_GET


@contextmanager
def mock_hub(folder):
    """`fetched` lists each download's file and first byte. Downloads wait while `open` is clear."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.folder = folder
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        hub.fetched = []
        hub.spoil = lambda content: content
        hub.open = threading.Event()
        hub.open.set()
        hub.handle_error = lambda *_: None  # A client that stops hangs up.
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield hub
        finally:
            hub.open.set()
            hub.shutdown()


def point_at(hub, monkeypatch, cache):
    """Send the hub client of this process to `hub`, with an empty cache and no token."""
    import huggingface_hub
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache / "hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(cache / "assets"))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", huggingface_hub.HfApi(hub.url).list_repo_files)
