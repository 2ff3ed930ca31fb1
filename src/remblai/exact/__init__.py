"""Transport with no blur: sparse plans, and potentials that prove them optimal."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.exact._transport import partial, transport

__all__ = ["partial", "transport"]
__getattr__ = lazy_attributes(__name__, {"partial": "_transport", "transport": "_transport"})
