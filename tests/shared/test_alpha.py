"""The rule for alpha, and every function with a `channel_axis` held to it."""

import inspect

import numpy as np
import pytest

import xpcv
from tests.shared.contracts import entries, public_names
from tests.shared.support import assert_same, photo
from xpcv import filters, transform
from xpcv.backend.alpha import find_alpha

# These treat every channel alike and mix no pixels, or report values as they are stored.
_AS_STORED = ("color.", "regions.measure")


def _parameters(function):
    return inspect.signature(function).parameters if inspect.isfunction(function) else ()


def _takes_alpha(entry):
    return "has_alpha" in _parameters(public_names()[entry.name]) and entry.images


def _returns_channels(entry):
    return entry.name.startswith(("filters.", "transform.", "retarget.")) or entry.name in (
        "regions.erode", "regions.dilate", "regions.opening", "regions.closing",
    )  # fmt: skip


def _with_channel(image, last, hidden=None):
    if image.dtype != np.uint8 or image.max() < 4:  # a mask, or labels
        return image
    channel = np.full(image.shape[:2], 255, np.uint8)
    channel[:, : image.shape[1] // 4] = 0
    image = (
        np.atleast_3d(image) if hidden is None else np.where(channel[..., None], np.atleast_3d(image), hidden)
    )
    return np.dstack([image.astype(np.uint8), channel // 255 * last])


def _run(xp, entry, inputs, **options):
    function = public_names()[entry.name]
    return xp.run(lambda *arrays: entry.call(lambda *a, **k: function(*a, **k, **options), *arrays), *inputs)


def test_has_alpha_stands_beside_every_channel_axis():
    for name, value in public_names().items():
        for function in vars(value).values() if inspect.isclass(value) else [value]:
            if "channel_axis" in (parameters := _parameters(function)):
                assert parameters["has_alpha"].default == "auto", name


@pytest.mark.only("numpy", "cupy")
@entries(lambda entry: _takes_alpha(entry) and not entry.name.startswith(_AS_STORED))
def test_what_a_transparent_pixel_hides_never_shows(xp, entry):
    black, white = (
        _run(xp, entry, [_with_channel(image, 255, hidden) for image in entry.inputs()])
        for hidden in (0, 255)
    )
    if entry.name in ("filters.pad", "retarget.crop") or getattr(black, "dtype", None) == np.uint8:
        if _returns_channels(entry):  # pixels that are only copied stay hidden
            black, white = (np.where(each[..., -1:], each, 0) for each in (black, white))
    elif entry.name == "transform.pyramid":
        black, white = black[1:], white[1:]
    assert_same(white, black, **entry.tolerances)


@pytest.mark.only("numpy", "cupy")
@entries(_takes_alpha)
def test_a_last_channel_that_is_no_alpha_is_data(xp, entry):
    inputs = [_with_channel(image, 30) for image in entry.inputs()]
    assert_same(_run(xp, entry, inputs), _run(xp, entry, inputs, has_alpha=False), **entry.tolerances)
    with pytest.raises(ValueError, match="has_alpha must be"):
        _run(xp, entry, inputs, has_alpha="yes")


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ([200] * 10, True),
        ([0] * 9 + [200], True),
        ([200, 200, *range(1, 9)], True),
        ([200, *range(1, 10)], False),
        ([0] * 10, False),
        ([99] * 10, False),
        ([-1] + [200] * 9, False),
        ([np.nan] + [200] * 9, True),
    ],
)
def test_the_rule_holds_in_any_unit(xp, last, expected):
    image = np.dstack([np.full((2, 5, 3), 100), np.reshape(last, (2, 5))])[None]
    for unit in (1, 1 / 255, 257):
        assert find_alpha(xp.put((image * unit).astype("f4")), "auto") is expected
    assert not find_alpha(xp.put(image[..., 2:].astype("f4")), "auto")
    assert find_alpha(xp.put(image[..., 2:].astype("f4")), True)


@pytest.mark.parametrize(
    "halve",
    [
        lambda image: transform.resize(image, (4, 4))[:, 1, :],
        lambda image: transform.warp(image, [[1, 0, 0.5], [0, 1, 0]])[:, 3, :],
        lambda image: filters.box(image, (1, 2))[:, 3, :],
        lambda image: filters.correlate(image, [[0.5, 0.5]])[:, 3, :] + 0.25,
    ],
)
def test_the_rim_keeps_its_colour(xp, halve):
    image = np.zeros((8, 8, 4), np.uint8)
    image[:, :3] = 255
    assert np.all(np.round(xp.run(halve, image)) == (255, 255, 255, 128))


def test_each_image_of_a_batch_is_judged_alone(xp):
    image = photo()[:20, :24]
    batch = np.stack([_with_channel(image, 255), _with_channel(image, 30)])
    for blur in (
        lambda x, **k: filters.gaussian(x, 1, border="constant", fill=(9, 9, 9, 0), **k),
        lambda x, **k: filters.sobel(x, **k).x,
    ):
        together = xp.run(blur, batch)
        for index, has_alpha in enumerate((True, False)):
            assert_same(together[index], blur(batch[index], has_alpha=has_alpha), mismatch=0.002)


@pytest.mark.only("numpy", "cupy")
def test_a_band_of_data_hides_nothing(xp):
    coffee, coins = photo(), photo("coins", 1)
    band = np.zeros(coffee.shape[:2], np.uint8)
    band[:, band.shape[1] // 2 :] = 90
    assert_same(xp.run(xpcv.edges.canny, np.dstack([coffee, band])), xpcv.edges.canny(coffee), mismatch=0.001)
    found = xp.run(xpcv.segment.objects, np.dstack([coins, np.zeros_like(coins)]))
    assert found.max() == xpcv.segment.objects(coins).max() == 24


@pytest.mark.only("numpy")
def test_no_hidden_colour_shows_in_a_stabilized_clip(xp):
    scene = np.dstack([photo(), np.full(photo().shape[:2], 255, np.uint8)])
    scene[..., 2] = 0
    scene[30:50, 40:60] = 0, 0, 255, 0
    frames = [scene[i % 3 : i % 3 - 4, i % 2 : i % 2 - 4] for i in range(6)]
    for frame in xpcv.register.stabilize(frames, zoom=1.03):
        assert not frame[..., 2].any()


@pytest.mark.only("numpy")
@pytest.mark.parametrize("last", [255, 30])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: filters.gaussian(x, 1.5, border="mean"),
        lambda x: filters.box(x, 3, border="wrap"),
        lambda x: filters.laplacian(x),
        lambda x: filters.pad(x, 2, border="mean")[0, 0],
        lambda x: xpcv.edges.canny(x),
        lambda x: xpcv.regions.dilate(x, 2),
    ],
)
def test_tiles_follow_the_whole_image(xp, function, last):
    da = pytest.importorskip("dask.array")
    image = _with_channel(photo()[:64, :128], last)
    image[:32, :, :3] //= 16  # alone, these tiles would pass for having alpha
    image[32:, 64:, 3] //= 2  # and these would not
    assert_same(function(da.from_array(image, (32, 32, 4))).compute(), function(image), mismatch=0.002)


def test_float_alpha_stays_alpha_along_a_chain(xp):
    sprite = np.zeros((40, 40, 4), np.float32)
    sprite[10:30, 10:30] = 1, 0, 0, 1

    def chain(image):
        return xpcv.transform.rotate(xpcv.transform.resize(image, (61, 61), order=3), 0.3)

    result = xp.run(chain, sprite)
    assert result[..., 3].max() == 1 and result[result[..., 3] > 0.05, 0].min() > 0.999
