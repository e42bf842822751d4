"""How filters and warps weigh colours by alpha, so that what a transparent pixel hides never shows.

They run as ever, on a stack of weighted floats. On a device nobody yet knows whether the last channel is
alpha, so the plain colours come along as further channels, and the way back chooses.
"""

from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, DType
from xpcv.backend.alpha import (
    KnownAlpha,
    judge,
    may_be_alpha,
    strictness,
    survey_of,
    unweigh_colors,
    weigh_and_survey,
    weigh_colors,
)
from xpcv.backend.arrays import as_array, host_namespace, is_host, like, namespace
from xpcv.backend.borders import border_fill
from xpcv.backend.dtypes import is_float, working_dtype
from xpcv.backend.images import Layout
from xpcv.backend.plans import decline_plan

_NEARLY_OPAQUE = 1 - 2e-6  # within the rounding of a sum in float32


class WeightedLayout(NamedTuple):
    """Stands in for the `Layout` of a weighted stack. `dtype` is that of the caller's result."""

    layout: Layout
    dtype: DType
    survey: Array
    one_in: int
    gain: float | Array
    blank: tuple[float, ...]

    def restore(self, stack: Array, dtype: DType | None = None) -> Array:
        """As `Layout.restore`. Whatever `dtype` the stack was made in, the result has the caller's."""
        return self.layout.restore(
            unweigh_colors(stack, self.survey, self.one_in, self.gain, self.blank, _NEARLY_OPAQUE, self.dtype)
        )


def weigh_by_alpha(
    stack: Array,
    layout: Layout,
    dtype: DType,
    border: str = "mirror",
    fill: ArrayLike = 0,
    *,
    gain: float | Array = 1.0,
    blends_fill: bool = True,
) -> tuple[Array, Layout | WeightedLayout, DType, ArrayLike]:
    """The stack, layout, result dtype and fill for a filter to use. Without alpha they are those given.

    `gain` is the sum of the filter's weights, or 0 if it is no average, as a derivative is not.
    `blends_fill` says whether it mixes a constant border with the pixels, or sets it down as it is.
    """
    if not may_be_alpha(stack.shape[3], layout.dtype, layout.has_alpha):
        return stack, layout, dtype, fill
    decline_plan()
    xp, one_in, constant = namespace(stack), strictness(layout.has_alpha), border == "constant"
    keep = bool(one_in)
    if is_host(stack) or isinstance(layout.has_alpha, KnownAlpha):
        survey = survey_of(stack, layout.has_alpha)
        if is_host(stack):  # where looking costs no wait
            present, top = judge(survey, one_in)
            even = (xp.min(survey[..., 0], axis=1) == top) & (top > 0) & (not (constant and blends_fill))
            if xp.all(~present | (even & (not is_float(stack.dtype) or xp.all(xp.isfinite(stack[..., -1]))))):
                return stack, layout, dtype, fill
            keep = not xp.all(present)
        weighted = weigh_colors(stack, keep)
    else:
        weighted, survey = weigh_and_survey(stack, keep)
    blank = (0.0,) * (stack.shape[3] - 1)
    if constant:
        fill = as_array(fill, "fill")
        values = border_fill(like(host_namespace.zeros((1, 1, 1, stack.shape[3])), fill), border, fill)
        blank = tuple(map(float, values[0, 0, 0, :-1])) if is_host(values) and not blends_fill else blank
        fill = weigh_colors.body(values, keep)[0, 0, 0, :]
    work = xp.float64 if dtype == xp.float64 else working_dtype(stack)
    return weighted, WeightedLayout(layout, dtype, survey, one_in, gain, blank), work, fill
