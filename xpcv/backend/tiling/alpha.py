"""One pass that tells the tiles of an image whether it has alpha."""

import dataclasses

from xpcv._typing import Array, HasAlpha, Tree
from xpcv.backend.alpha import KnownAlpha, judge, may_be_alpha, merge_rows, strictness, survey_rows
from xpcv.backend.arrays import namespace
from xpcv.backend.images import as_stack
from xpcv.backend.tiling.calls import Call
from xpcv.backend.tiling.tiles import Tile, Tiles, collect


def _survey(tile: Tile) -> Array:
    return merge_rows(survey_rows(as_stack(tile.arguments["image"], -1)[0]))


def _verdict(rows: list[list[Array]], has_alpha: HasAlpha) -> KnownAlpha | bool:
    survey = namespace(rows[0][0]).concat([each for row in rows for each in row], axis=1)
    present, top = judge(survey, strictness(has_alpha))
    return KnownAlpha(float(top[0])) if present[0] else False


def with_alpha(call: Call) -> Call:
    """The call, with its `alpha` if that takes a look. Filters need its opaque value in any case."""
    image, has_alpha = call.image, call.options.get("has_alpha", False)
    if image.ndim < 3 or not may_be_alpha(image.shape[2], image.dtype, has_alpha):
        return call
    if call.name.startswith("color.") or (has_alpha != "auto" and not call.name.startswith("filters.")):
        return call
    surveys: Tree = Tiles(dataclasses.replace(call, images={"image": image}), 0).map(_survey)
    return dataclasses.replace(call, alpha=collect(surveys, _verdict, has_alpha))
