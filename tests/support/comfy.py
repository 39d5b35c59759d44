"""A real ComfyUI in its own process, driven over HTTP."""

import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parents[2]


class Graph(dict):
    """A prompt in API format. `add` returns a node whose `[n]` is a link to its nth output."""

    def add(self, class_type, **inputs):
        node = Node(str(len(self) + 1))
        self[node.id] = {"class_type": class_type, "inputs": inputs}
        return node

    def sampler(self, model, shot, **changes):
        settings = {"seed": 0, "steps": 1, "cfg": 0, "binding": True, "window": 0, "overlap": -1, "loop": False}
        return self.add("StructVidMultiModalSampler", model=model, shot=shot, **settings | {"denoise": 1} | changes)


@dataclass(frozen=True)
class Node:
    id: str

    def __getitem__(self, output):
        return [self.id, output]


class NodeError(Exception):
    """A prompt was refused, or a node raised. `node` is its class, and `executed` lists the nodes that had finished."""

    def __init__(self, message, node=None, executed=()):
        super().__init__(message)
        self.node = node
        self.executed = list(executed)


class Comfy:
    def __init__(self, source, base, environment=None):
        self.source = source
        self.base = base
        self.environment = os.environ | (environment or {})
        for folder in ("custom_nodes", "user", "input", "output", "models/structvid"):
            (base / folder).mkdir(parents=True)
        (base / "custom_nodes/structvid").symlink_to(ROOT)
        # Nodes that only tests need, such as stand-ins for models that cannot be had.
        for pack in (ROOT / "tests/support/packs").glob("*.py"):
            (base / "custom_nodes" / pack.name).symlink_to(pack)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = base / "server.log"

    def __enter__(self):
        flags = f"--cpu --listen 127.0.0.1 --port {self.port} --disable-api-nodes --disable-auto-launch".split()
        if frontend := os.environ.get("STRUCTVID_TEST_FRONTEND"):
            flags += ["--front-end-root", frontend]
        flags += ["--database-url", "sqlite:///:memory:"]
        command = [sys.executable, "main.py", *flags, "--base-directory", self.base]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.source, env=self.environment, stdout=log, stderr=log)
        self.wait(self._answers, 300)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            return self.get("/system_stats")
        except requests.ConnectionError:
            return None

    def wait(self, check, seconds):
        deadline = time.monotonic() + seconds
        while not (result := check()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise RuntimeError(f"ComfyUI died or hung:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.2)
        return result

    def get(self, route):
        return requests.get(self.url + route, timeout=120).json()

    def post(self, route, body=None):
        return requests.post(self.url + route, json=body or {}, timeout=120)

    def put(self, file, name=None):
        """Copy a file into the input folder, and return the name that loaders know it by."""
        name = name or Path(file).name
        shutil.copyfile(file, self.base / "input" / name)
        return name

    def path(self, saved):
        """The file behind an entry of a node's `images`."""
        return self.base / saved["type"] / saved["subfolder"] / saved["filename"]

    def queue(self, graph):
        reply = self.post("/prompt", {"prompt": graph, "client_id": "tests"})
        if not reply.ok or reply.json()["node_errors"]:
            raise NodeError(reply.text)
        return reply.json()["prompt_id"]

    def result(self, prompt_id):
        """What each node showed, by node id."""
        entry = self.wait(lambda: self.get(f"/history/{prompt_id}").get(prompt_id), 900)
        kind, detail = entry["status"]["messages"][-1]
        if kind != "execution_success":
            error = NodeError(detail.get("exception_message", kind), detail.get("node_type"), detail["executed"])
            print("".join(detail.get("traceback", [])))
            raise error
        return entry["outputs"]

    def run(self, graph):
        return self.result(self.queue(graph))
