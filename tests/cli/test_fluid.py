import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


def test_a_scene_gives_an_animation_and_its_trajectories(run):
    line = "fluid dam-break -n 60 --duration 0.2 --frames 4 --size 64 -o dam.gif --json"
    assert json.loads(run(line).stdout)["volume_error"] <= 1e-6
    with Image.open("dam.gif") as animation, np.load("dam.npz") as saved:
        assert (animation.n_frames, animation.size) == (4, (64, 32))
        assert saved["positions"].shape == (4, 60, 2)
        assert saved["times"][-1] == 0.2


def test_a_drawn_shape_falls(run):
    pixels = np.full((30, 30), 255, np.uint8)
    pixels[3:10, 10:20] = 0
    Image.fromarray(pixels).save("shape.png")
    run("fluid shape.png -n 40 --duration 0.2 --frames 2 -o frames")
    assert len(list(Path("frames").iterdir())) == 2
    with np.load("frames.npz") as saved:
        depths = saved["positions"][..., 0].mean(axis=1)
    assert depths[1] - depths[0] == pytest.approx(9.81 * 0.2**2 / 2)


def test_three_dimensions_can_be_saved_without_pictures(run):
    run("fluid vortex --ndim 3 -n 40 --frames 2 -o out.npz")
    assert [path.name for path in Path().iterdir()] == ["out.npz"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("vortex -n 50 --time-step 1 -o out.gif", "unstable"),
        ("tsunami -o out.gif", "dam-break"),
        ("vortex -o out.mp4", ".gif"),
    ],
)
def test_a_bad_request_writes_nothing(run, line, message):
    assert message in run(f"fluid {line}", status=2).stderr
    assert not any(Path().iterdir())
