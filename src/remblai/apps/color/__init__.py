"""Give a photo the colours of another, without banding or amplified noise."""

from remblai.apps.color._grade import Grade
from remblai.apps.color._transfer import fit, transfer

__all__ = ["Grade", "fit", "transfer"]
