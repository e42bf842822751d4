"""A call that is repeated from its plan gives what the full call gives."""

import numpy as np
import pytest

import xpcv
from xpcv.backend import plans, threads
from xpcv.backend.arrays import arrays_in

PLANNED = {
    "gaussian": (xpcv.filters.gaussian, 1.5),
    "box": (xpcv.filters.box, 5),
    "median": (xpcv.filters.median, 3),
    "median of 25": (xpcv.filters.median, 5),
    "pad": (xpcv.filters.pad, (2, 3)),
    "laplacian": (xpcv.filters.laplacian,),
    "laplacian_of_gaussian": (xpcv.filters.laplacian_of_gaussian, 1),
    "difference_of_gaussians": (xpcv.filters.difference_of_gaussians, 1, 2),
    "sharpen": (xpcv.filters.sharpen,),
    "derivative": (xpcv.filters.derivative, "x"),
    "to_gray": (xpcv.color.to_gray,),
    "erode": (xpcv.regions.erode, 1),
    "dilate": (xpcv.regions.dilate, 2),
    "rotate": (xpcv.transform.rotate, 0.3),
    "warp": (xpcv.transform.warp, np.array([[1.0, 0.1, 2], [0.01, 1, -1]])),
    "warp that shrinks in part": (xpcv.transform.warp, np.array([[1.0, 0, 0], [0, 1, 0], [0.02, 0, 1]])),
    "correlate": (xpcv.filters.correlate, np.arange(9.0).reshape(3, 3)),
    "convolve by FFT": (xpcv.filters.convolve, np.arange(961.0).reshape(31, 31)),
    "convert": (xpcv.color.convert, "rgb", "hsv"),
    "resize": (xpcv.transform.resize, (6, 40)),
    "sobel": (xpcv.filters.sobel,),
    "gradient": (xpcv.filters.gradient,),
    "pyramid": (xpcv.transform.pyramid,),
    "rectify": (xpcv.transform.rectify, np.array([[2.0, 1], [70, 1], [70, 10], [2, 10]])),
}


def images(dtype, channels):
    """Plain ones first, to make a plan from. Then some that need more than one launch, or a copy."""
    rng = np.random.default_rng(0)
    made = [rng.uniform(1, 200, (12, 80, channels)).astype(dtype) for _ in range(6)]
    for image in made[:3]:
        image[..., -1] = 255
    made[3][..., -1] = 255 * (made[3][..., -1] > 99)
    made = [image / 255 if dtype == "float32" else image for image in made]
    made[4][5, 5] = np.nan if dtype == "float32" else 0
    made[5] = made[5][::-1, ::-1]
    return made


@pytest.mark.parametrize("name", PLANNED)
@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 1), ("uint8", 3), ("uint8", 4), ("float32", 1)])
def test_repeated_calls_equal_full_ones(name, dtype, channels):
    function, *arguments = PLANNED[name]
    given = images(dtype, channels)
    options = {"levels": 3} if name == "pyramid" else {}
    results = [function(image, *arguments, **options) for image in given]
    for image, result in zip(given, results, strict=True):
        expected = function.__wrapped__(image, *arguments, **options)
        assert type(result) is type(expected)
        for got, wanted in zip(arrays_in(result), arrays_in(expected), strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)
            assert got.flags.writeable and not np.may_share_memory(got, image)


def test_a_border_of_the_mean_follows_each_image():
    for value in (10, 20, 30, 40):
        image = np.full((12, 80), value, np.uint8)
        assert (xpcv.transform.rotate(image, 1.0, border="mean") == value).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda image: xpcv.filters.pad(image, 7),
        lambda image: xpcv.filters.sobel(image).y,
        lambda image: xpcv.filters.gradient(image).y,
        lambda image: xpcv.transform.rotate(image, 0.2),
        lambda image: xpcv.transform.pyramid(image, levels=3)[2],
        lambda image: xpcv.color.convert(image / np.float32(255), "rgb", "hsv"),
    ],
)
def test_only_a_plan_runs_from_the_third_call_on(monkeypatch, call):
    replays, replay = [], plans._replay
    image = np.random.default_rng(0).integers(256, size=(9, 141), dtype=np.uint8)
    monkeypatch.setattr(plans, "_replay", lambda *args: replays.append(found := replay(*args)) or found)
    expected = call(image)
    assert [(call(image), len(replays))[1] for _ in range(3)] == [0, 1, 2]
    assert all(each is not None for each in replays)
    with xpcv.backend.portable():
        call(image)
    assert len(replays) == 2
    np.testing.assert_array_equal(call(image), expected)


def test_a_plan_is_shared_among_threads(monkeypatch):
    monkeypatch.setattr(threads, "_count", 3)
    rng = np.random.default_rng(0)
    for _ in range(4):
        image = rng.random((1100, 1030), np.float32)
        got, expected = xpcv.transform.pyramid(image), xpcv.transform.pyramid.__wrapped__(image)
        assert all(map(np.array_equal, got, expected)) and len(got) == len(expected)


@pytest.mark.parametrize("side", [20, 700])
def test_a_plan_still_refuses_floats_beyond_white(side):
    image = np.full((side, side, 3), 0.5, np.float32)
    for _ in range(3):
        xpcv.color.convert(image, "rgb", "hsv")
    image[-1, 3, 1] = 200
    with pytest.raises(ValueError, match="value_range"):
        xpcv.color.convert(image, "rgb", "hsv")


def test_a_plan_serves_no_other_arguments():
    image, fill = np.arange(700, dtype=np.uint8).reshape(10, 70), np.array(3)
    for _ in range(3):
        xpcv.filters.box(image, 3)
        xpcv.filters.pad(image, 1, border="constant", fill=fill)
    with pytest.raises(TypeError, match="whole number"):
        xpcv.filters.box(image, 3.0)
    assert xpcv.filters.box(image, 3, dtype="float32").dtype == np.float32
    fill[...] = 9
    assert xpcv.filters.pad(image, 1, border="constant", fill=fill)[0, 0] == 9


def test_a_plan_follows_the_values_of_a_small_array():
    image, weights = np.ones((10, 70), np.float32), np.eye(3, dtype=np.float32)
    for _ in range(3):
        xpcv.filters.correlate(image, weights)
    weights *= 2
    assert (xpcv.filters.correlate(image, weights) == 6).all()
    assert (xpcv.filters.correlate(image, np.eye(3, dtype=np.float32)) == 3).all()
