import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms, ImageOps, ImageSequence

from remblai import InputError, io

RNG = np.random.default_rng(0)
RGB = RNG.integers(0, 256, (6, 9, 3), np.uint8)
DEEP = RNG.integers(0, 65536, (6, 9, 4), np.uint16)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# With these tags exchanged, the profile's first channel is blue and its third is red.
BGR = SRGB.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
def test_depth_alpha_and_profile_survive_a_round_trip(tmp_path, suffix):
    io.write_photo(tmp_path / f"a{suffix}", io.Photo(DEEP[..., :3], DEEP[..., 3], BGR))
    photo = io.read_photo(tmp_path / f"a{suffix}")
    assert_array_equal(photo.bands(), DEEP)
    assert photo.profile == BGR


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".ppm", ".tga"])
@pytest.mark.parametrize("mode", ["L", "RGB", "1"])
def test_lossless_files_from_pillow_give_their_pixels(tmp_path, suffix, mode):
    picture = Image.fromarray(RGB).convert(mode)
    picture.save(tmp_path / f"a{suffix}")
    expected = picture.convert("RGB" if mode == "RGB" else "L")
    assert_array_equal(io.read_photo(tmp_path / f"a{suffix}").pixels, expected)


@pytest.mark.parametrize(("magic", "pixels"), [(b"P5", DEEP[..., 0]), (b"P6", DEEP[..., :3])])
def test_netpbm_keeps_sixteen_bits(tmp_path, magic, pixels):
    (tmp_path / "a.pnm").write_bytes(magic + b"\n9 6\n65535\n" + pixels.astype(">u2").tobytes())
    assert_array_equal(io.read_photo(tmp_path / "a.pnm").pixels, pixels)


def test_a_profile_is_applied_when_converting():
    photo = io.Photo(RGB, profile=BGR)
    assert_allclose(photo.in_profile(None).pixels, RGB[..., ::-1].astype(int), atol=2)
    assert_allclose(io.Photo(RGB).in_profile(BGR).pixels, RGB[..., ::-1].astype(int), atol=2)
    assert_allclose(photo.light(), io.Photo(RGB[..., ::-1]).light(), atol=2e-3)


def test_jpeg_lays_transparency_on_white(tmp_path):
    io.write_photo(tmp_path / "a.jpg", io.Photo(DEEP[..., :3], np.zeros((6, 9), np.uint16)))
    assert io.read_photo(tmp_path / "a.jpg").pixels.min() == 255


@pytest.mark.parametrize(("suffix", "error"), [(".hdr", 1 / 128), (".exr", 0), (".tif", 0)])
def test_light_beyond_white_survives(tmp_path, suffix, error):
    if suffix == ".exr":
        pytest.importorskip("OpenEXR")
    light = np.exp(RNG.uniform(-8, 8, (6, 9, 1)) + RNG.random((6, 9, 3))).astype(np.float32)
    io.write_photo(tmp_path / f"a{suffix}", light)
    photo = io.read_photo(tmp_path / f"a{suffix}")
    assert photo.linear
    assert (np.abs(photo.light() - light) <= error * light.max(axis=-1, keepdims=True)).all()


def test_light_is_encoded_for_display_but_shades_are_not(tmp_path):
    half = np.full((2, 2), 0.5)
    io.write_photo(tmp_path / "light.png", io.Photo(half, linear=True))
    io.write_photo(tmp_path / "shade.png", half)
    assert io.read_photo(tmp_path / "light.png").pixels[0, 0] >> 8 == 188
    assert io.read_photo(tmp_path / "shade.png").pixels[0, 0] >> 8 == 128


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "OpenEXR", None)
    with pytest.raises(InputError, match=r'pip install OpenEXR, or pip install "\.\[exr\]"'):
        io.write_photo(tmp_path / "a.exr", RGB)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.hdr", b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 90000 +X 90000\n", "over the limit"),
        ("a.pgm", b"P5\n12000 12000\n255\n", "over the limit"),
        ("a.pgm", b"P5\n90000 90000\n255\n", "exceeds limit"),
        ("a.pgm", b"P5\n9 9\n255\nabc", "cannot read"),
        ("a.png", b"<html>", "not the kind of picture"),
    ],
)
def test_bombs_and_damaged_files_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        io.read_photo(tmp_path / name)


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_an_animation_loops_through_its_frames_at_its_rate(tmp_path, suffix):
    shades = [0.0, 0.4, 1.0]
    io.write_animation(tmp_path / f"a{suffix}", (np.full((8, 9), s) for s in shades), fps=10)
    with Image.open(tmp_path / f"a{suffix}") as animation:
        shown = [np.mean(frame.convert("L")) / 255 for frame in ImageSequence.Iterator(animation)]
        assert (animation.info["duration"], animation.info["loop"]) == (100, 0)
    assert_allclose(shown, shades, atol=0.01)


@pytest.mark.parametrize(("suffix", "side"), [(".webp", 16_383), (".jpg", 65_500)])
def test_a_picture_too_long_for_its_format_is_refused(tmp_path, suffix, side):
    io.write_photo(tmp_path / f"a{suffix}", np.zeros((2, side), np.uint8))
    with pytest.raises(InputError, match=f"at most {side:,} pixels a side"):
        io.write_photo(tmp_path / f"a{suffix}", np.zeros((2, side + 1), np.uint8))


def test_numbered_frames_appear_all_together_or_not_at_all(tmp_path):
    with pytest.raises(InputError, match="channels"):
        io.write_animation(tmp_path / "frames", [RGB, np.ones(3)])
    assert not any(tmp_path.iterdir())
    io.write_animation(tmp_path / "frames", [RGB, 255 - RGB])
    assert_array_equal(io.read_photo(tmp_path / "frames/001.png").pixels, 255 - RGB)


def test_public_samples_match_pillow(data):
    names = ["exif6_landscape.jpg", "palette_keong_macan.png", "rgba_riaphotographs.png"]
    for path in [*(data / "photos" / name for name in names), *(data / "formats/exif").iterdir()]:
        with Image.open(path) as picture:
            expected = ImageOps.exif_transpose(picture).convert("RGB")
        assert np.abs(io.read_photo(path).pixels - np.asarray(expected, np.int16)).max() <= 2
    assert io.read_photo(data / "photos/cmyk_flower.jpg").pixels.shape == (532, 510, 3)
    assert io.read_photo(data / "photos/hdr/venice_sunset_1k.hdr").pixels.max() == 6496
