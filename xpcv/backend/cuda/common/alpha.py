"""Launchers that survey the last channel, and that apply what the survey shows."""

from xpcv._typing import Array, DType
from xpcv.backend.arrays import dtype_name
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, empty, launch
from xpcv.backend.dtypes import PIXEL_TYPES, working_dtype

# Each block first merges its image's survey, so there are no more than fill a GPU.
_MOST_BLOCKS = 512


def _survey(stack: Array, weighted: Array | None, keep: bool) -> Array:
    count, height, width, channels = stack.shape
    survey, rows = empty((count, height, 5), "float64", stack), count * height
    arguments = stack, survey, weighted, rows, width, channels, keep
    launch("common.alpha.survey", blocks(rows, BLOCK // 32), BLOCK, *arguments, F=working_dtype(stack))
    return survey


def survey_rows(stack: Array) -> Array:
    return _survey(stack, None, False)


def weigh_and_survey(stack: Array, keep: bool) -> tuple[Array, Array]:
    channels = stack.shape[3] + keep * (stack.shape[3] - 1)
    weighted = empty((*stack.shape[:3], channels), working_dtype(stack), stack)
    return weighted, _survey(stack, weighted, keep)


def _split(stack: Array) -> tuple[int, int]:
    """An image's pixels, and the blocks that share them."""
    pixels = stack.shape[1] * stack.shape[2]
    return pixels, min(_MOST_BLOCKS, blocks(pixels, BLOCK))


def shown_pixels(
    stack: Array, survey: Array | None, one_in: int, mask: Array | None, planes: Array | None
) -> tuple[Array, Array | None]:
    (pixels, parts), shown = _split(stack), empty(stack.shape[:3], "bool", stack)
    hidden = None if planes is None else empty(planes.shape, "float32", stack)
    sizes = 0 if survey is None else survey.shape[1], one_in, pixels, parts, stack.shape[3]
    launch(
        "common.alpha.show", stack.shape[0] * parts, BLOCK, stack, survey, mask, planes, shown, hidden, *sizes
    )
    return shown, hidden


def unweigh_colors(
    weighted: Array,
    survey: Array,
    one_in: int,
    gain: float | Array,
    blank: tuple[float, ...],
    nearly: float,
    dtype: DType,
) -> Array:
    if not isinstance(gain, float) or dtype_name(dtype) not in PIXEL_TYPES:
        return NotImplemented
    (pixels, parts), out = _split(weighted), empty((*weighted.shape[:3], len(blank) + 1), dtype, weighted)
    sizes = survey.shape[1], one_in, pixels, parts, weighted.shape[3], len(blank)
    launch(
        "common.alpha.unweigh",
        out.shape[0] * parts,
        BLOCK,
        weighted,
        survey,
        out,
        *sizes,
        gain,
        blank,
        nearly,
    )
    return out
