"""Pictures of linear light: Radiance RGBE through imagecodecs, and OpenEXR."""

import re
from pathlib import Path

import numpy as np

from remblai._core.errors import InputError
from remblai._core.extras import import_extra
from remblai.io.contents import Source
from remblai.io.pictures import check_pixels

SUFFIXES = (".hdr", ".exr")


def read(source: Source) -> np.ndarray:
    """Return float32 pixels shaped (h, w, channels)."""
    return _read_exr(source) if source.path.suffix.lower() == ".exr" else _read_radiance(source)


def _read_radiance(source: Source) -> np.ndarray:
    from imagecodecs import rgbe_decode

    encoded = source.path.read_bytes()
    size = re.search(rb"^-Y (\d+) \+X (\d+)$", encoded, re.MULTILINE)
    if not encoded.startswith(b"#?") or not size:
        raise InputError(f"{source} is not a Radiance picture stored from the top left")
    check_pixels(int(size[1]), int(size[2]), source)
    return rgbe_decode(encoded)


def _read_exr(source: Source) -> np.ndarray:
    exr = import_extra("OpenEXR", "exr", f"reading {source}")
    low, high = exr.File(str(source.path), header_only=True).header()["dataWindow"]
    check_pixels(int(high[1]) - int(low[1]) + 1, int(high[0]) - int(low[0]) + 1, source)
    channels = exr.File(str(source.path)).channels()
    name = next((name for name in ("RGBA", "RGB", "Y") if name in channels), None)
    if name is None and len(channels) > 1:
        raise InputError(f"{source} holds the layers {', '.join(channels)}; save one, as RGB")
    pixels = np.atleast_3d(channels[name or next(iter(channels))].pixels).astype(np.float32)
    if pixels.shape[-1] == 4:  # EXR stores colours multiplied by their opacity.
        np.divide(pixels[..., :3], pixels[..., 3:], out=pixels[..., :3], where=pixels[..., 3:] > 0)
    return pixels


def check_writable(path: Path) -> None:
    """Refuse an .exr file if OpenEXR is not installed."""
    if path.suffix.lower() == ".exr":
        import_extra("OpenEXR", "exr", "writing .exr")


def write(path: Path, bands: np.ndarray) -> None:
    """Write float32 pixels of one to four channels. Radiance files hold no alpha."""
    bands = np.atleast_3d(bands)
    pixels = bands[..., [0, 1, 2] if bands.shape[-1] > 2 else [0, 0, 0]].copy(order="C")
    if path.suffix.lower() == ".hdr":
        from imagecodecs import rgbe_encode

        path.write_bytes(rgbe_encode(np.maximum(pixels, 0)))
        return
    exr = import_extra("OpenEXR", "exr", "writing .exr")
    if bands.shape[-1] in (2, 4):
        pixels = np.dstack([pixels * bands[..., -1:], bands[..., -1]])
    header = {"compression": exr.ZIP_COMPRESSION, "type": exr.scanlineimage}
    exr.File(header, {"RGBA"[: pixels.shape[-1]]: pixels}).write(str(path))
