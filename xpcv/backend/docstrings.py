"""The options that many functions share, described once."""

import inspect
import re
from collections.abc import Callable

_SHARED = {
    "border": """{"mirror", "symmetric", "nearest", "wrap", "constant", "mean"}
    What lies beyond the image. "mirror" is `d c b | a b c d`, "symmetric" repeats the edge pixel as well,
    "constant" is `fill`, and "mean" is the mean of each channel.""",
    "fill": """float or one per channel
    The value beyond the image, when `border` is "constant".""",
    "dtype": """dtype, optional
    The type of the result, which is rounded and clamped to it. By default that of the image.""",
    "mask": """bool array, shape (H, W) or (..., H, W), optional
    The pixels to use. The others are treated as missing data.""",
    "value_range": """(float, float), optional
    The values of black and white. By default the range of an integer dtype, or 0 and 1 for floats.""",
    "channel_axis": """int, None or "auto"
    The axis that holds the channels, or None if there is none. "auto" takes a last axis of at most 4.""",
    "has_alpha": """bool or "auto"
    Whether the last of two or four channels is alpha. "auto" judges each image by its values.""",
    "rng": """int or numpy.random.Generator
    The seed or source of random numbers. The draws are the same on every back end.""",
    "progress": """bool or callable
    True shows a progress bar. A function is called with (stage, items done, total or None).""",
}
_PARAMETERS = re.compile(r"^( *)Parameters\n *-+\n((?:.+\n)*?)(?=\n| *\Z)", re.MULTILINE)


def with_shared_options(function: Callable[..., object]) -> str | None:
    """The function's docstring, with each shared option that it takes and does not describe itself."""
    text, code = function.__doc__, inspect.unwrap(function).__code__
    if text is None or not (section := _PARAMETERS.search(text)):
        return text
    indent, described = (
        section[1],
        " ".join(re.findall(rf"^{section[1]}(\w[\w, ]*)", section[2], re.MULTILINE)),
    )
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    missing = [name for name in names if name in _SHARED and name not in re.findall(r"\w+", described)]
    lines = [line for name in missing for line in f"{name} : {_SHARED[name]}".splitlines()]
    return text[: section.end()] + "".join(f"{indent}{line}\n" for line in lines) + text[section.end() :]
