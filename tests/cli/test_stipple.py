import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image


@pytest.fixture(autouse=True)
def picture(run):
    pixels = np.full((20, 40, 3), 255, np.uint8)
    pixels[:10, 20:] = 128
    Image.fromarray(pixels).save("in.png")


def test_the_three_formats_hold_the_same_dots(run):
    report = json.loads(run("stipple in.png -n 60 -o out.svg --json").stdout)
    run("stipple in.png -n 60 -o out.csv")
    run("stipple in.png -n 60 -o out.PNG --width 400")
    assert report["capacity_error"] <= 1e-6
    circles = ElementTree.parse("out.svg").findall(".//{*}circle")
    points = np.loadtxt("out.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(
        [[float(c.get("cx")), float(c.get("cy"))] for c in circles], points, atol=0.01
    )
    assert (np.abs(points - [30, 5]) < [10, 5]).all()
    drawn = np.asarray(Image.open("out.PNG"))
    assert (drawn[tuple((10 * points[:, ::-1]).astype(int).T)] == 0).all()
    assert drawn[:100, 200:].mean() == pytest.approx(128, abs=5)


@pytest.mark.parametrize("ink", ["dark", "light"])
def test_dots_follow_the_values_of_a_fits_image(run, ink):
    counts = np.full((20, 40), -1.0, ">f4")
    counts[:10, :10], counts[10:, 30:], counts[0, 20] = 3000, 1000, np.nan
    fits.writeto("sky.fits", counts)
    assert "clipped" in run(f"stipple sky.fits -n 80 --ink {ink} --fill 0 -o out.csv").stderr
    x, y = np.loadtxt("out.csv", delimiter=",", skiprows=1).T
    assert ((x < 10) & (y < 10)).sum() == pytest.approx(60, abs=1)
    assert ((x > 30) & (y > 10)).sum() == pytest.approx(20, abs=1)
    fits.writeto("cube.fits", np.ones((3, 4, 5)))
    assert "not one image" in run("stipple cube.fits -o out.csv", status=2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("in.png -o in.png", "overwrite"),
        ("in.png -o out.pdf", ".svg"),
        ("in.png -o out.png --width 900000", "lower it"),
        ("in.png -o out.png --size 0", "size"),
    ],
)
def test_a_bad_request_writes_nothing(run, line, message):
    assert message in run(f"stipple {line}", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["in.png"]


@pytest.mark.parametrize(
    "name", ["rgba_riaphotographs.png", "cmyk_flower.jpg", "hdr/venice_sunset_1k.hdr"]
)
def test_everyday_photos_are_drawn(run, data, name):
    run(f"stipple {data / 'photos' / name} -n 200 --ink light -o out.svg")
    assert Path("out.svg").read_text().count("<circle") == 200


def test_a_tiff_of_counts_is_a_density_drawn_in_its_true_proportions(run):
    counts = np.zeros((16, 64), np.float32)
    counts[4:12, 16:48] = 5000  # A square, since a cell is four times as high as it is wide.
    tifffile.imwrite("a.tif", counts, imagej=True, resolution=(4, 1), metadata={"unit": "um"})
    run("stipple a.tif -n 100 -o dots.csv")
    dots = np.loadtxt("dots.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(dots.std(axis=0), 16 / 12**0.5, rtol=0.05)
