"""A tiled image gives what the whole image gives."""

import numpy as np
import pytest

import xpcv
from tests.shared.contracts import load, public_names
from tests.shared.support import assert_same, photo
from xpcv.backend.arrays import arrays_in, is_dask
from xpcv.backend.tiling.lazy import find_rule

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.only("numpy", "cupy")

COLOR = photo(step=2)[:150, 40:250]
GRAY = photo("camera", 2)[30:180, 40:250]
BLOBS = np.random.default_rng(0).random((150, 210)) < 0.5
EDGES = xpcv.edges.canny(GRAY)
CHUNKS = ((64, 1, 85), (70, 70, 67, 3))

NEEDED_OPTIONS = {"filters.bilateral": {"tolerance": 9}, "filters.denoise": {"noise": 9}}
CALLS = {
    "color.to_gray": (COLOR,),
    "color.convert": (GRAY, "rgb", "lab"),
    "color.histogram": (COLOR / 7,),
    "filters.pad": (COLOR, ((0, 3), (400, 2))),
    "filters.gaussian": (COLOR, (2, 50)),
    "filters.sharpen": (COLOR,),
    "filters.gradient": (GRAY,),
    "filters.laplacian_of_gaussian": (GRAY, 0.1),
    "filters.difference_of_gaussians": (GRAY, 1, 3),
    "filters.box": (GRAY, (4, 7)),
    "filters.median": (COLOR, 3),
    "filters.bilateral": (GRAY.astype(np.float32), 2),
    "filters.denoise": (GRAY.astype(np.float32),),
    "filters.convolve": (GRAY, np.arange(24).reshape(4, 6) % 5),
    "filters.correlate": (GRAY, [[1, 2, 3, 4]]),
    "filters.derivative": (GRAY, "y"),
    "filters.sobel": (COLOR,),
    "filters.laplacian": (GRAY,),
    "edges.thin": (GRAY, GRAY / 9),
    "edges.sobel": (COLOR,),
    "edges.auto_thresholds": (COLOR,),
    "edges.canny": (COLOR,),
    "edges.hysteresis": (GRAY, 100, 230),
    "features.harris": (GRAY,),
    "features.structure_tensor": (COLOR,),
    "features.corners": (GRAY,),
    "hough.lines": (EDGES,),
    "regions.label": (BLOBS,),
    "regions.threshold": (GRAY,),
    "regions.erode": (GRAY, 3.5),
    "regions.dilate": (COLOR, 2),
    "regions.opening": (GRAY > 99, 4),
    "regions.closing": (GRAY, 4),
}


def refuse_to_compute(*args, **options):
    raise AssertionError("the image was loaded before the result was asked for")


def assert_tiled_equals_whole(xp, name, image, *args, chunks=CHUNKS, **options):
    topic, function = name.split(".")
    function = getattr(getattr(xpcv, topic), function)
    lazy = da.from_array(xp.put(image), (*chunks, *image.shape[len(chunks) :]), asarray=False)
    with dask.config.set(scheduler=refuse_to_compute):
        result = function(lazy, *xp.put(args), **xp.put(options))
    assert any(map(is_dask, arrays_in(result)))
    computed = xpcv.backend.to_numpy(dask.compute(result, scheduler="synchronous")[0])
    assert_same(computed, xp.run(function, image, *args, **options), tolerance=1e-6)
    for promised, array in zip(arrays_in(result), arrays_in(computed), strict=False):
        assert promised.dtype == array.dtype and (
            np.isnan(promised.shape).any() or promised.shape == array.shape
        )


def test_every_rule_is_tested():
    assert sorted(name for name in public_names() if find_rule(name)) == sorted(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_tiles_equal_the_whole(xp, name):
    assert_tiled_equals_whole(xp, name, *CALLS[name], **NEEDED_OPTIONS.get(name, {}))


def test_a_footprint_sets_the_halo(xp):
    assert_tiled_equals_whole(xp, "regions.opening", GRAY, footprint=(4, 7))


def test_thresholds_follow_the_whole_image(xp):
    assert_tiled_equals_whole(xp, "regions.threshold", GRAY, method="sauvola")
    assert_tiled_equals_whole(xp, "regions.threshold", COLOR + 1e9, mask=np.tri(150, 210, 90, dtype=bool))


@pytest.mark.parametrize("per", ["row", "column", (40, 100)])
def test_histograms_of_parts(xp, per):
    assert_tiled_equals_whole(xp, "color.histogram", GRAY, per=per)
    planar = np.moveaxis(COLOR, 2, 0) / 7
    assert_tiled_equals_whole(xp, "color.histogram", planar, chunks=(1, *CHUNKS), per=per, channel_axis=0)


@pytest.mark.parametrize("border", ["symmetric", "wrap", "constant", "mean"])
@pytest.mark.parametrize("name", ["filters.box", "filters.pad"])
def test_borders_are_the_whole_image_s(xp, name, border):
    assert_tiled_equals_whole(xp, name, COLOR.astype(np.float32), 5, border=border, fill=9)


def test_canny_links_a_fading_edge_across_many_tiles(xp):
    image = np.zeros((24, 1100), np.float32)
    image[12:] = np.geomspace(100, 10, 1100)
    assert xp.run(xpcv.edges.canny, image, low=1, high=30).any(axis=0).all()
    assert_tiled_equals_whole(xp, "edges.canny", image, chunks=(12, 100), low=1, high=30)


def test_options_masks_offsets_and_other_layouts(xp):
    assert_tiled_equals_whole(xp, "edges.canny", GRAY + 1e9, sigma=2, mask=np.tri(150, 210, 90, dtype=bool))
    assert_tiled_equals_whole(xp, "regions.label", BLOBS, connectivity=4)
    assert_tiled_equals_whole(
        xp, "features.corners", np.kron(np.indices((15, 21)).sum(0) % 2, np.ones((10, 10))), count=50
    )
    assert_tiled_equals_whole(
        xp, "hough.lines", EDGES, count=7, rho_step=2, direction=xpcv.filters.gradient(GRAY).direction
    )
    assert_tiled_equals_whole(
        xp, "filters.gaussian", np.moveaxis(COLOR, 2, 0), 1, chunks=(1, *CHUNKS), channel_axis=0
    )
    assert_tiled_equals_whole(xp, "edges.canny", np.stack([GRAY, GRAY[::-1] // 3]), chunks=(1, *CHUNKS))


@pytest.mark.parametrize("change", [lambda x: x.rechunk(50), lambda x: x[3:, ::-1]], ids=["rechunk", "slice"])
def test_later_passes_work_on_derived_arrays(change):
    lazy = change(da.from_array(GRAY, 64))
    blurred = xpcv.filters.box(lazy, 3, border="mean").compute(scheduler="synchronous")
    assert_same(blurred, xpcv.filters.box(lazy.compute(), 3, border="mean"))


def test_a_pipeline_stays_lazy():
    lazy = da.from_array(COLOR, (64, 64, 3))
    with dask.config.set(scheduler=refuse_to_compute):
        low, high = xpcv.edges.auto_thresholds(lazy)
        lines = xpcv.hough.lines(xpcv.edges.canny(xpcv.filters.median(lazy, 3), low=low, high=high))
    low, high = xpcv.edges.auto_thresholds(COLOR)
    assert_same(
        lines.compute(), xpcv.hough.lines(xpcv.edges.canny(xpcv.filters.median(COLOR, 3), low=low, high=high))
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda image: xpcv.transform.rotate(image, 1),
        lambda image: xpcv.hough.segments(image),
        lambda image: xpcv.cluster.kmeans(image.rechunk(-1), 2),
        lambda image: xpcv.learn.PCA().fit(image),
        lambda image: xpcv.io.write("never.png", image),
    ],
)
def test_what_cannot_be_tiled_says_so(call):
    with (
        dask.config.set(scheduler=refuse_to_compute),
        pytest.raises((ValueError, TypeError), match="compute"),
    ):
        call(da.from_array(GRAY, 64))


@pytest.mark.parametrize(
    "entry", [entry for entry in load().values() if entry.batches], ids=lambda entry: entry.name
)
def test_every_image_function_takes_a_chunked_batch(xp, entry):
    batch = xp.put([np.stack([image, image[::-1], image[:, ::-1]]) for image in entry.inputs()])
    with dask.config.set(scheduler=refuse_to_compute):
        result = entry(*(da.from_array(stack, (2, *stack.shape[1:]), asarray=False) for stack in batch))
    computed = dask.compute(result, scheduler="synchronous")[0]
    assert_same(*xpcv.backend.to_numpy((computed, entry(*batch))), **entry.tolerances)
