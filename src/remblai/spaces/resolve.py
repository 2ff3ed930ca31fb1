"""The space that bare arrays live on."""

from remblai._core.errors import InputError
from remblai.spaces.grid import Grid


def histogram_space(space: Grid | None, shape: tuple[int, ...], name: str) -> Grid:
    """Return `space`, checked against one histogram's shape, or by default a grid of that shape.

    A histogram has the shape of its space, or is flat.
    """
    if space is None:
        if not 1 <= len(shape) <= 3:
            raise InputError(f"{name} must have one to three axes, not the shape {shape}")
        return Grid(shape)
    if not isinstance(space, Grid):
        raise InputError(f"space must be a Grid, not {type(space).__name__}")
    if tuple(shape) not in (space.shape, (space.size,)):
        raise InputError(
            f"{name} has shape {shape} but the space has shape {space.shape}; make them agree"
        )
    return space
