"""How each function that can be tiled is, with the halo that its options need."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from xpcv._chunked import counting, findings, linking
from xpcv._chunked.calls import PROBE_SIZE, Call, lazy_result
from xpcv._chunked.statistics import as_whole, whole_statistics
from xpcv._chunked.tiles import Tile, Tiles
from xpcv.backend.arrays import Array, as_array, map_arrays, namespace
from xpcv.backend.borders import border_index
from xpcv.backend.checks import pair
from xpcv.backend.dtypes import cast


def _gaussian(sigma: Any, extra: int = 0) -> tuple[int, int]:
    down, across = (int(4 * each + 0.5) + extra for each in pair(sigma, "sigma"))
    return down, across


def _window(size: Any) -> tuple[int, int]:
    down, across = (int(side) // 2 for side in pair(size, "size"))
    return down, across


def _channel_means(image: Any) -> Any:
    return da.nanmean(da.where(da.isfinite(image), image, np.nan), axis=(0, 1), dtype=np.float64)


def _core_of_result(tile: Tile, statistics: Any, mean: Array | None) -> Any:
    with as_whole(statistics):
        result = tile.run() if mean is None else tile.run(border="constant", fill=mean)
    return map_arrays(lambda x: namespace(x).asarray(x[tile.core], copy=True) if x.ndim >= 2 else x, result)


def _padded(image: Any, widths: Any, border: str) -> Any:
    for axis, (before, after) in enumerate(widths):
        size = image.shape[axis]
        ends = (np.arange(-before, 0), np.arange(size, size + after))
        first, last = (
            [da.take(image, border_index(end, size, border), axis=axis)] if len(end) else [] for end in ends
        )
        image = da.concatenate([*first, image, *last], axis=axis)
    return image


def _local(
    halo: Callable[[dict[str, Any]], Any], statistics: Callable[[Call], Any] | None = None
) -> Callable[[Call], Any]:
    """For results whose every pixel depends on those within `halo(options)`, and on any statistics."""

    def rule(call: Call) -> Any:
        example, border = call.probe(size=PROBE_SIZE), call.options.get("border")
        down, across = pair(halo(call.options), "halo")
        if border == "wrap":
            wrapped = {
                name: _padded(x, ((down, down), (across, across)), border)
                for name, x in call.pictures.items()
            }
            result = rule(
                dataclasses.replace(call, pictures=wrapped, options=call.options | {"border": "nearest"})
            )
            height, width = call.image.shape[:2]
            return map_arrays(lambda x: x[down : down + height, across : across + width], result)
        mean = _channel_means(call.image).to_delayed().item() if border == "mean" else None
        tiles = Tiles(call, (down, across))
        return tiles.assemble(
            tiles.map(_core_of_result, statistics(call) if statistics else (None, None), mean), example
        )

    return rule


def _pad(call: Call) -> Any:
    call.probe(size=(1, 1))
    image, options = call.image, call.options
    widths = [pair(side, "width") for side in pair(options["width"], "width")]
    if options["border"] not in ("constant", "mean"):
        return _padded(image, widths, options["border"])
    fill = (
        _channel_means(image)
        if options["border"] == "mean"
        else da.asarray(np.asarray(options["fill"], float))
    )
    fill = fill.map_blocks(
        lambda value: cast(np.asanyarray(value, like=image._meta), image.dtype), dtype=image.dtype
    )
    for axis, sides in enumerate(widths):
        first, last = (
            [da.broadcast_to(fill, (*image.shape[:axis], side, *image.shape[axis + 1 :]))] if side else []
            for side in sides
        )
        image = da.concatenate([*first, image, *last], axis=axis)
    return image


def _thresholds_from(statistics: Any, function: Callable[..., Any], sigma: float) -> Any:
    with as_whole(statistics):
        return function(statistics[1].low[None, :], sigma=sigma)


def _auto_thresholds(call: Call) -> Any:
    thresholds = dask.delayed(_thresholds_from)(whole_statistics(call), call.function, call.options["sigma"])
    return lazy_result(thresholds, call.probe(size=PROBE_SIZE), ragged=False)


def _threshold(call: Call) -> Any:
    if call.options["method"] == "otsu":
        return counting.otsu(call)
    return _local(lambda options: _window(options["window"]), _contrast_only)(call)


_contrast_only = functools.partial(whole_statistics, centered=False)
_offset_only = functools.partial(whole_statistics, with_contrast=False)

RULES: dict[str, Callable[[Call], Any]] = {
    "color.to_gray": _local(lambda options: 0),
    "color.convert": _local(lambda options: 0),
    "color.histogram": counting.histogram,
    "filters.pad": _pad,
    "filters.gaussian": _local(lambda options: _gaussian(options["sigma"])),
    "filters.sharpen": _local(lambda options: _gaussian(options["sigma"])),
    "filters.gradient": _local(lambda options: _gaussian(options["sigma"], 1)),
    "filters.laplacian_of_gaussian": _local(lambda options: _gaussian(options["sigma"], 1)),
    "filters.difference_of_gaussians": _local(lambda options: _gaussian(options["wide"])),
    **dict.fromkeys(["filters.box", "filters.median"], _local(lambda options: _window(options["size"]))),
    **dict.fromkeys(
        ["filters.convolve", "filters.correlate"],
        _local(lambda options: _window(as_array(options["kernel"], "kernel").shape)),
    ),
    **dict.fromkeys(
        ["filters.derivative", "filters.sobel", "filters.laplacian", "edges.thin"], _local(lambda options: 1)
    ),
    "edges.sobel": _local(lambda options: 1, whole_statistics),
    "edges.auto_thresholds": _auto_thresholds,
    "edges.canny": linking.edges,
    "edges.hysteresis": linking.edges,
    "features.harris": _local(lambda options: _gaussian(options["sigma"], 1), _offset_only),
    "features.structure_tensor": _local(lambda options: _gaussian(options["sigma"], 1), whole_statistics),
    "features.corners": findings.corners,
    "hough.lines": findings.lines,
    "regions.label": linking.label,
    "regions.threshold": _threshold,
    **dict.fromkeys(["regions.erode", "regions.dilate"], _local(lambda options: int(options["radius"]))),
    **dict.fromkeys(
        ["regions.opening", "regions.closing"], _local(lambda options: 2 * int(options["radius"]))
    ),
}
