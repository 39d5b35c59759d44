"""Whether two pictures show the same view at different sizes."""

from .size import Size


def same_shape(a: Size, b: Size) -> bool:
    """Nodes round their sizes, so three parts in a hundred do not count."""
    return abs(a.width * b.height / (a.height * b.width) - 1) <= 0.03
