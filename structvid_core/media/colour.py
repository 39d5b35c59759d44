"""Wide-gamut and HDR colours, brought to the standard ones (ITU-R BT.2100, BT.2087 and BT.2408).

FFmpeg does the work on each frame, through a table that is made here. Its scaler could make such a table too, but
takes three seconds to do so each time a clip is read, and moves saturated colours by up to 27 levels.
"""

import weakref
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from av.filter.context import FilterContext

from .filters import joined, picture_source, release

# ITU-T H.273's numbers for matrices, primaries and curves.
BT709, UNTAGGED, BT2020, CINEMA_P3, DISPLAY_P3, SRGB, PQ, HLG = 1, 2, 9, 11, 12, 13, 16, 18

WHITE = 203.0  # the nits at which HDR shows a white sheet of paper
KNEE = 0.75  # of white: brighter light is rolled off, not clipped

_BT2020_LUMA = (0.2627, 0.6780, 0.0593)
_FROM_P3 = ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0982))
_FROM_BT2020 = ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187))
_TO_BT709 = {BT2020: _FROM_BT2020, CINEMA_P3: _FROM_P3, DISPLAY_P3: _FROM_P3}

_STEPS = 49  # of the table, along each of red, green and blue
# The table holds asinh(light / _TOE), between these bounds. Unlike a display's curve, that is smooth through zero,
# so that saturated colours interpolate well.
_TOE, _LOWEST, _HIGHEST = 0.1, -2.5, 4.5


@dataclass(frozen=True)
class Colours:
    """What a file's tags say that its red, green and blue mean."""

    primaries: int
    curve: int

    @property
    def hdr(self) -> bool:
        return self.curve in (PQ, HLG)

    @property
    def standard(self) -> bool:
        return not self.hdr and self.primaries not in _TO_BT709


class Converter:
    """Turns frames of one kind into 8-bit RGB or RGBA, in standard colours. `scale` holds the scaler's options."""

    def __init__(self, like: av.VideoFrame, colours: Colours, scale: str = "") -> None:
        alpha = any(component.is_alpha for component in like.format.components)
        self._graph = graph = av.filter.Graph()
        last = joined(graph, picture_source(graph, like), f"scale={scale}flags=bicubic+accurate_rnd+full_chroma_int")
        if colours.standard:
            # By way of planes, the same pixels take half the time.
            joined(graph, last, *(["format=rgba"] if alpha else ["format=gbrp", "format=rgb24"]), "buffersink")
        else:
            planar, packed = ("gbrap16le", "rgba64le") if alpha else ("gbrp16le", "rgb48le")
            lookup = _lookup(graph, colours)
            joined(graph, last, f"format={planar}").link_to(lookup)
            curve = _display_curve(colours)
            joined(graph, lookup, f"lutrgb=r={curve}:g={curve}:b={curve}", f"format={packed}", "buffersink")
        graph.configure()
        weakref.finalize(self, release, graph)

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        """A view, to be copied."""
        self._graph.vpush(frame)
        pixels = self._graph.vpull().to_ndarray()
        return pixels if pixels.dtype == np.uint8 else pixels.view(np.uint8)[..., 1::2]  # the high bytes


def _lookup(graph: av.filter.Graph, colours: Colours) -> FilterContext:
    with TemporaryDirectory() as folder:  # The filter takes its table only from a file, which it reads at once.
        path = Path(folder, "table.cube")
        path.write_text(_table(colours), "ascii")
        return graph.add("lut3d", file=str(path))


@cache
def _table(colours: Colours) -> str:
    """The light, in BT.709's primaries, of each signal on a grid, as a .cube file."""
    steps = np.linspace(0, 1, _STEPS)
    blue, green, red = np.meshgrid(steps, steps, steps, indexing="ij")
    light = _light(np.stack([red, green, blue], -1).reshape(-1, 3), colours.curve)
    if colours.primaries != BT709:
        light = light @ np.array(_TO_BT709.get(colours.primaries, _FROM_BT2020)).T
    stored = (np.arcsinh(light / _TOE) - _LOWEST) / (_HIGHEST - _LOWEST)
    rows = (f"{r:.6f} {g:.6f} {b:.6f}\n" for r, g, b in stored.clip(0, 1).tolist())
    return f"LUT_3D_SIZE {_STEPS}\n" + "".join(rows)


def _light(signal: np.ndarray, curve: int) -> np.ndarray:
    """`[...,3]` in 0..1 as linear light, where 1 is white."""
    if curve == PQ:
        root = signal ** (1 / 78.84375)
        ratio = (root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)
        return 10_000 * ratio ** (1 / 0.1593017578125) / WHITE
    if curve == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal > 0.5, bright, signal**2 / 3)
        gain = 1000 * (scene @ _BT2020_LUMA) ** 0.2  # on the reference display, of 1,000 nits
        return scene * gain[..., None] / WHITE
    if curve == SRGB:
        return np.where(signal > 0.04045, ((signal + 0.055) / 1.055) ** 2.4, signal / 12.92)
    return signal**2.4


def _display_curve(colours: Colours) -> str:
    """From a value of the table to 8 bits in the high byte, in FFmpeg's expressions. `ld(0)` is the light."""
    steps = [f"st(0,max(0,{_TOE}*sinh({_LOWEST}+val/maxval*{_HIGHEST - _LOWEST})))"]
    if colours.hdr:
        steps.append(f"st(0,min(ld(0),{KNEE})+{1 - KNEE}*tanh(max(ld(0)-{KNEE},0)/{1 - KNEE}))")
    srgb = "if(lt(ld(0),0.0031308),12.92*ld(0),1.055*pow(ld(0),1/2.4)-0.055)"
    signal = srgb if colours.curve == SRGB else "pow(ld(0),1/2.4)"
    return ";".join([*steps, f"256*round(255*min(1,{signal}))"])
