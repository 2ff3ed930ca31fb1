import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.sparse import load_npz

from remblai import Grid, Mesh, io
from remblai.exact import _speed


@pytest.fixture
def squares(run):
    """The same square in three places, as pictures and as CSV grids."""
    for name, corner in zip("abc", [(4, 4), (7, 8), (4, 16)], strict=True):
        image = np.zeros((24, 32), np.uint8)
        image[corner[0] : corner[0] + 6, corner[1] : corner[1] + 6] = 200
        Image.fromarray(image).save(f"{name}.png")
        Image.fromarray(np.dstack([image, image // 2, 0 * image])).save(f"{name}-orange.png")
        np.savetxt(f"{name}.csv", image, "%d", ",")


def answer(run, line):
    return json.loads(run(f"distance {line} --json").stdout)


@pytest.mark.usefixtures("squares")
@pytest.mark.parametrize("inputs", ["a.png b.png", "a.csv b.png", "a-orange.png b-orange.png"])
def test_a_shift_is_its_length(run, inputs):
    assert run(f"distance {inputs}").stdout == "5\n"
    found = answer(run, f"{inputs} -p 1")
    assert (found["cost"], found["method"]) == (pytest.approx(5), "exact.transport")
    assert found["gap"] < 1e-9


@pytest.mark.usefixtures("squares")
def test_many_inputs_give_a_matrix(run):
    expected = [[0, 5, 12], [5, 0, 73**0.5], [12, 73**0.5, 0]]
    np.testing.assert_allclose(
        np.loadtxt(run("distance a.png b.png c.png").stdout.splitlines()), expected
    )
    found = answer(run, "a.csv b.csv c.csv -o d.csv --figure d.png")
    np.testing.assert_allclose(found["distance"], expected)
    np.testing.assert_allclose(np.loadtxt("d.csv", delimiter=","), expected)
    assert Image.open("d.png").width > 100


def test_the_rows_of_an_array_are_signals(run):
    np.save("rows.npy", np.eye(5)[[0, 1, 4]])
    assert answer(run, "rows.npy --ndim 1")["distance"] == [[0, 1, 4], [1, 0, 3], [4, 3, 0]]


@pytest.mark.usefixtures("squares")
def test_the_plan_and_its_figure_are_written(run):
    run("distance a.png b.png --share 0.5 -o plan.npz --figure plan.svg")
    assert load_npz("plan.npz").sum() == pytest.approx(0.5)
    assert "<svg" in Path("plan.svg").read_text()


@pytest.mark.usefixtures("squares")
def test_a_blur_gives_the_divergence(run):
    found = answer(run, "a-orange.png b-orange.png --blur 1 --figure f.png")
    assert (found["distance"], found["method"]) == (pytest.approx(5, 1e-4), "entropic.divergence")
    assert answer(run, "a.png b.png --blur 1 --no-debias")["cost"] > 26
    assert 0 < answer(run, "a.png c.png --blur 1 --reach 3")["cost"] < 144 * 36


@pytest.mark.parametrize("settings", ["", "--blur 1"])
@pytest.mark.parametrize("paper", [(0, 0, 0, 255), (255, 255, 255, 255), (0, 0, 0, 0)])
def test_a_change_of_colour_adds_its_length_to_a_shift(run, paper, settings):
    # On white, cyan ink takes away red, and yellow ink blue.
    inks = ("cyan", "yellow") if paper[0] else ("red", "blue")
    for name, ink, (x, y) in [
        ("a", inks[0], (4, 4)),
        ("b", inks[0], (7, 8)),
        ("c", inks[1], (7, 8)),
    ]:
        picture = Image.new("RGBA", (24, 20), paper)
        picture.paste(ink, (x, y, x + 6, y + 6))
        picture.save(f"{name}.png")
    found = answer(run, f"a.png b.png c.png --color 12 {settings}")["distance"]
    np.testing.assert_allclose(found, [[0, 5, 13], [5, 0, 12], [13, 12, 0]], rtol=1e-3)
    assert answer(run, f"a.png c.png --color 12 --figure f.png {settings}")["distance"] > 12


@pytest.mark.usefixtures("squares")
@pytest.mark.parametrize(("p", "method"), [(2, "flow.back_and_forth"), (1, "flow.beckmann")])
def test_large_grids_are_estimated_and_the_user_is_told(run, monkeypatch, p, method):
    monkeypatch.setitem(_speed._QUICK_CELLS, 2, 10)
    result = run(f"distance a.png b.png -p {p} --figure f.png")
    assert method in result.stderr
    assert float(result.stdout) == pytest.approx(5, rel=0.01)
    assert answer(run, "a.png b.png --exact")["method"] == "exact.transport"


@pytest.mark.usefixtures("squares")
def test_colours_that_are_left_out_are_reported(run):
    assert "unless you give --color" in run("distance a-orange.png b.png").stderr
    assert answer(run, "a-orange.png b.png")["gray"]
    assert not answer(run, "a.png b.png")["gray"]


def test_a_microscope_stack_is_measured_in_its_own_units(run):
    for name, voxel in (("a.tif", (0, 1, 1)), ("b.tif", (2, 1, 7))):
        volume = np.zeros((5, 4, 9), np.uint16)
        volume[voxel] = 900
        metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
        tifffile.imwrite(name, volume, imagej=True, resolution=(2, 2), metadata=metadata)
    result = run("distance a.tif b.tif")
    assert (result.stdout, "cells are 2 x 0.5 x 0.5" in result.stderr) == ("5\n", True)


def test_noise_below_zero_is_clipped_and_reported(run):
    np.save("a.npy", [1, -1e-4, 0, 0])
    np.save("b.npy", [0, 0, 0, 1])
    result = run("distance a.npy b.npy")
    assert result.stdout == "3\n"
    assert "clipped" in result.stderr


@pytest.mark.parametrize("suffix", ["xyz", "csv", "npy", "ply"])
def test_point_files(run, suffix):
    points = np.random.default_rng(0).random((40, 3))
    io.write_cloud(f"a.{suffix}", points)
    io.write_cloud(f"b.{suffix}", points[::-1] + np.array([1, 2, 2]))
    assert answer(run, f"a.{suffix} b.{suffix}")["distance"] == pytest.approx(3)


def test_a_header_or_an_option_settles_a_short_table(run):
    Path("a.csv").write_text("X (m);Y (m);mass\n0;0;3\n0;1;1\n")
    Path("b.csv").write_text("x,y\n0,0\n")
    assert answer(run, "a.csv b.csv")["cost"] == pytest.approx(0.25)
    Path("c.csv").write_text("1,0\n0,0\n0,0\n0,0\n")
    Path("d.csv").write_text("0,0\n0,0\n0,0\n1,0\n")
    assert "--points or --ndim 2" in run("distance c.csv d.csv", 2).stderr
    assert answer(run, "c.csv d.csv --points")["distance"] == 0
    assert answer(run, "c.csv d.csv --ndim 2")["distance"] == 3


def test_two_spectra_are_not_taken_for_points(run):
    for name, line in ("a", 10), ("b", 13):
        np.savetxt(f"{name}.txt", np.column_stack([np.arange(500, 700, 2), np.eye(100)[line]]))
    assert "positions beside" in run("distance a.txt b.txt", 2).stderr
    assert answer(run, "a.txt b.txt --ndim 1")["distance"] == pytest.approx(6)


def test_functions_on_a_mesh_give_w1_and_a_flux(run):
    index = np.arange(18).reshape(9, 2)
    corners = index[:-1, 0], index[1:, 0], index[1:, 1], index[:-1, 1]
    faces = np.vstack([np.column_stack(corners[:3]), np.column_stack([*corners[2:], corners[0]])])
    strip = Mesh(Grid((9, 2)).points, faces)
    io.write_mesh("strip.ply", strip)
    for name, column in ("a", 1), ("b", 7):
        np.savetxt(f"{name}.txt", strip.points[:, 0] == column)
    found = answer(run, "a.txt b.txt --mesh strip.ply -o flux.ply --figure flux.png")
    assert found["lower"] <= found["distance"] == pytest.approx(6, rel=0.01)
    assert b"flux_x" in Path("flux.ply").read_bytes()
    assert "overwrite" in run("distance a.txt b.txt --mesh strip.ply -o strip.ply", 2).stderr
    assert answer(run, "a.txt b.txt --mesh strip.ply --blur 2")["method"] == "entropic.divergence"


@pytest.mark.usefixtures("squares")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.png", "several are needed"),
        ("a.csv b.csv -o a.csv", "overwrite"),
        ("a.png b.png --figure b.png", "overwrite"),
        ("a.png b.png c.png -o plan.npz", "kind of file"),
        ("a.png b.png --blur 1 -p 1", "p = 2 only"),
        ("a.png b.png --reach 1", "needs --blur"),
        ("a.csv b.csv --color 1", "kind of file"),
        ("a.png b.png --color 0", "--color must be"),
        ("a.png b.png --share 2", "share must be"),
    ],
)
def test_bad_requests_get_one_line(run, line, message):
    assert message in run(f"distance {line}", 2).stderr
