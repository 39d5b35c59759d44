"""The size of a picture."""

from typing import NamedTuple


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    def rounded_up(self, step: int) -> "Size":
        return Size(-(-self.width // step) * step, -(-self.height // step) * step)

    def within(self, long_side: int) -> "Size":
        """The same shape, shrunk where needed so that no side exceeds `long_side`."""
        scale = min(1.0, long_side / max(self))
        return Size(max(1, round(self.width * scale)), max(1, round(self.height * scale)))


def same_shape(a: Size, b: Size) -> bool:
    """Nodes round their sizes, so three parts in a hundred do not count."""
    return abs(a.width * b.height / (a.height * b.width) - 1) <= 0.03
