"""What TensorBoard shows of a run: curves, and videos.

Events are written here and now. torch's own writer has a thread, which meets a full disk with a traceback.
"""

import errno
import io
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from ..errors import optional
from ..saving import disk_full


class TensorBoardLog:
    def __init__(self, folder: Path) -> None:
        self._protos = optional("tensorboard.compat.proto.event_pb2", feature="Training", install="tensorboard")
        self.path = folder / f"events.out.tfevents.{int(time.time())}.{os.getpid()}"

    def start(self, step: int) -> None:
        """Whatever an interrupted run logged after `step` is hidden."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._write(file_version="brain.Event:2")
        self._write(step=step + 1, session_log={"status": "START"})

    def curves(self, step: int, values: Mapping[str, float]) -> None:
        points = [{"tag": name, "simple_value": value} for name, value in values.items()]
        self._write(step=step, summary={"value": points})

    def video(self, step: int, frames: Tensor, fps: float) -> None:
        """uint8 `[F,H,W,3]` as an animated GIF."""
        first, *rest = (Image.fromarray(frame.numpy()) for frame in frames)
        gif = io.BytesIO()
        first.save(gif, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
        image = {"height": first.height, "width": first.width, "encoded_image_string": gif.getvalue()}
        self._write(step=step, summary={"value": [{"tag": "sample", "image": image}]})

    def _write(self, **fields: Any) -> None:
        from tensorboard.summary.writer.record_writer import RecordWriter

        event = self._protos.Event(wall_time=time.time(), **fields)
        try:
            with self.path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise disk_full(self.path) from error
            raise
