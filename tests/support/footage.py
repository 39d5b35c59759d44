"""Small video files of every everyday kind, written with PyAV alone, whose frames tell their own number."""

from fractions import Fraction

import av
import numpy as np
import torch
from safetensors.torch import load_file

COLOURS = np.array([[[200, 30, 40], [20, 180, 60], [30, 40, 220]], [[220, 170, 140], [60, 60, 60], [0, 0, 0]]])


def card(number=0, cell=16):
    """Six flat patches, two rows of three. The grey of the last one is four times `number`."""
    patches = COLOURS.astype(np.uint8)
    patches[1, 2] = 4 * number
    return patches.repeat(cell, 0).repeat(cell, 1)


def patches(pixels):
    """The colour at the middle of each patch."""
    height, width, _ = pixels.shape
    return np.asarray(pixels)[height // 4 :: height // 2][:2, width // 6 :: width // 3][:, :3].astype(int)


def numbers(clip, rows=None):
    return [round(patches(frame)[1, 2].mean() / 4) for frame in clip.frames(rows)]


def cards(count):
    return [torch.from_numpy(card(number)) for number in range(count)]


def film(
    path, pictures, fps=30, *, codec="libx264", pixels="yuv420p", times=None, setup=None, convert=None, sound=None,
    options=None, container=None, given=None,
):  # fmt: skip
    """`times` are in seconds. `sound` is `(codec, rate, layout, samples [C,T], start)`."""
    with path.open("wb+") as file, av.open(file, "w", container_options=container or {}) as output:
        video = output.add_stream(codec, rate=Fraction(fps), options=options or {})
        video.height, video.width = np.asarray(pictures[0]).shape[:2]
        video.pix_fmt = pixels
        if times is not None:
            video.codec_context.time_base = Fraction(1, 6000)
        if setup:
            setup(video)
        audio = sound and output.add_stream(sound[0], rate=sound[1], layout=sound[2])
        for index, picture in enumerate(map(np.ascontiguousarray, pictures)):
            kind = "rgb48le" if picture.dtype == np.uint16 else "rgba" if picture.shape[-1] == 4 else "rgb24"
            frame = av.VideoFrame.from_ndarray(picture, given or kind).reformat(format=pixels, **(convert or {}))
            if times is not None:
                frame.pts, frame.time_base = round(times[index] * 6000), Fraction(1, 6000)
            output.mux(video.encode(frame))
        output.mux(video.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(sound[3], "fltp", sound[2])
            frame.sample_rate, frame.time_base, frame.pts = sound[1], Fraction(1, sound[1]), round(sound[4] * sound[1])
            output.mux([*audio.encode(frame), *audio.encode()])
    return path


def click(at, seconds, rate=48000, channels=1):
    """Silence with a two-millisecond beep centred on the moment `at`."""
    time = np.arange(round(seconds * rate)) / rate - at
    beep = 0.8 * np.exp(-((time / 0.001) ** 2)) * np.cos(2 * np.pi * 1500 * time)
    return np.tile(beep.astype(np.float32), (channels, 1))


def heard(path):
    """The moment of a file's loudest sample, and how long its sound lasts."""
    with av.open(str(path)) as container:
        stream = container.streams.audio[0]
        frames = list(container.decode(stream))
        samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        return frames[0].time + np.abs(samples).argmax() / stream.rate, float(stream.duration * stream.time_base)


def kept(comfy, name):
    """What a TestKeep node was given."""
    return load_file(comfy.base / f"output/{name}.safetensors")["images"]
