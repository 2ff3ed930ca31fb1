"""Bring one point cloud onto another by a rigid motion or a similarity, from any start."""

from remblai.apps.registration._align import align
from remblai.apps.registration._registration import Registration

__all__ = ["Registration", "align"]
