"""Transport from a density to points, through exact power diagrams in 2-D and 3-D."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.semidiscrete._moving import MovingCells
    from remblai.semidiscrete._power_diagram import power_diagram
    from remblai.semidiscrete._quantize import quantize
    from remblai.semidiscrete._results import CellTransport, PowerDiagram
    from remblai.semidiscrete._transport import transport

__all__ = ["CellTransport", "MovingCells", "PowerDiagram", "power_diagram", "quantize", "transport"]
__getattr__ = lazy_attributes(
    __name__,
    {
        "CellTransport": "_results",
        "MovingCells": "_moving",
        "PowerDiagram": "_results",
        "power_diagram": "_power_diagram",
        "quantize": "_quantize",
        "transport": "_transport",
    },
)
