"""Transport with no blur: sparse plans, and potentials that prove them optimal."""

from typing import TYPE_CHECKING

from remblai._core.lazy import lazy_attributes

if TYPE_CHECKING:
    from remblai.exact._assign import assign
    from remblai.exact._auction import auction
    from remblai.exact._marginals import JointPlan, barycenter, multimarginal
    from remblai.exact._speed import is_slow
    from remblai.exact._transport import partial, transport

__all__ = [
    "JointPlan",
    "assign",
    "auction",
    "barycenter",
    "is_slow",
    "multimarginal",
    "partial",
    "transport",
]
__getattr__ = lazy_attributes(
    __name__,
    {
        "JointPlan": "_marginals",
        "assign": "_assign",
        "auction": "_auction",
        "barycenter": "_marginals",
        "is_slow": "_speed",
        "multimarginal": "_marginals",
        "partial": "_transport",
        "transport": "_transport",
    },
)
