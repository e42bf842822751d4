"""The conventions of docs/conventions.md, applied to every public function."""

import contextlib
import functools
import inspect

import numpy as np
import pytest

import xpcv
from tests.shared.contracts import EXEMPT, entries, load, paired, public_names
from tests.shared.support import assert_same, in_four_units
from xpcv.backend.arrays import arrays_in, device, is_record, map_arrays, to_numpy
from xpcv.backend.records import Rows

ENTRIES = load()


def numeric(result):
    """Text labels stay on the host."""
    return [array for array in arrays_in(result) if getattr(array.dtype, "kind", "f") in "biuf"]


def test_every_public_name_is_entered():
    assert sorted(public_names()) == sorted([*ENTRIES, *EXEMPT])


def test_everything_is_documented_and_options_are_keyword_only():
    optional_positionals = {"segment.grabcut": ["box"], "volume.measure": ["v"], "regions.measure": ["image"]}
    optional_positionals |= {
        f"regions.{name}": ["radius"] for name in ("erode", "dilate", "opening", "closing")
    }
    for name, value in public_names().items():
        assert value.__doc__, name
        if inspect.isfunction(value):
            parameters = inspect.signature(value).parameters.values()
            loose = [p.name for p in parameters if p.default is not p.empty and p.kind is not p.KEYWORD_ONLY]
            assert loose == optional_positionals.get(name, []), name


@entries()
def test_same_answer_on_the_input_device_with_inputs_unchanged(xp, entry):
    inputs = entry.inputs()
    placed = xp.put(inputs)
    result = entry(*placed)
    first = numeric(placed)[0]
    assert all(type(array) is type(first) and device(array) == device(first) for array in numeric(result))
    assert_same(to_numpy(placed), inputs, tolerance=0)
    assert not is_record(result) or len(repr(result)) < 400
    if isinstance(result, Rows):
        assert {(len(column), np.ndim(column[:0])) for column in result.columns().values()} == {
            (len(result), 1)
        }
    with xpcv.backend.portable() if xp.name == "numpy" else contextlib.nullcontext():
        from_other_path = entry(*inputs) if xp.name != "portable" else None
    if from_other_path is not None:
        assert_same(to_numpy(result), from_other_path, **entry.tolerances)


# The other back ends are too slow for these, and add nothing: they neither stride nor differ in errors.
on_real_libraries = pytest.mark.only("numpy", "cupy", "cupy-portable")


@on_real_libraries
@entries()
def test_memory_layout_is_irrelevant_and_results_repeat(xp, entry):
    def awkward(array):
        if array.dtype.kind not in "biuf" or array.ndim == 0:
            return array
        dtype = array.dtype.newbyteorder(">") if xp.name == "numpy" else array.dtype
        room = np.zeros((*array.shape[:-1], 2 * array.shape[-1]), dtype, order="F")
        room[..., ::-2] = array
        return xp.put(room)[..., ::-2]

    inputs = xp.put(entry.inputs())
    result = entry(*inputs)
    # By bounds, since CuPy's exact test finds that any two 0-d arrays overlap.
    assert not any(np.may_share_memory(a, b) for a in numeric(result) for b in numeric(inputs))
    result = to_numpy(result)
    # A GPU adds floats in an order that varies.
    assert_same(
        to_numpy(entry(*inputs)), result, **({"tolerance": 0} if xp.name == "numpy" else entry.tolerances)
    )
    assert_same(to_numpy(entry(*map_arrays(awkward, entry.inputs()))), result, **entry.tolerances)


@entries(lambda entry: entry.batches)
def test_a_batch_gives_what_a_loop_gives(xp, entry):
    others, batch = paired(entry.inputs())
    together = xp.run(entry, *batch)
    for index, inputs in enumerate([entry.inputs(), others]):
        alone = xp.run(entry, *inputs)
        if isinstance(together, list) and (isinstance(alone, Rows | np.ndarray | dict) or len(together) == 2):
            assert_same(together[index], alone, **entry.tolerances)
            continue
        for stacked, single in zip(arrays_in(together), arrays_in(alone), strict=True):
            assert_same(stacked[index] if stacked.ndim > single.ndim else stacked, single, **entry.tolerances)


@on_real_libraries
@entries(lambda entry: entry.unitless)
def test_defaults_follow_the_image_and_not_its_unit(xp, entry):
    first, *others = (
        xp.run(entry, *inputs) for inputs in zip(*map(in_four_units, entry.inputs()), strict=True)
    )
    for other in others:
        for got, expected in zip(arrays_in(other), arrays_in(first), strict=True):
            assert_same(got.astype(expected.dtype), expected, **entry.tolerances)


@entries()
@pytest.mark.parametrize(
    "wrong", [None, "photo.jpg", np.ones((4, 4), complex)], ids=["none", "text", "complex"]
)
def test_what_is_no_array_of_reals_is_refused(entry, wrong):
    with pytest.raises((TypeError, ValueError), match=r"must|need|expected"):
        entry(wrong, *entry.inputs()[1:])


def gives_a_result(xp, entry, inputs):
    """False for a clear refusal. Any other error fails the test."""
    try:
        xp.run(entry, *inputs)
    except (ValueError, TypeError) as error:
        assert raised_by_xpcv(error), repr(error)
        return False
    return True


@on_real_libraries
@entries(lambda entry: entry.images)
def test_odd_images_give_a_result_or_a_clear_error(xp, entry):
    rng = np.random.default_rng(0)
    shapes = [(0, 5), (1, 1), (1, 40), (37, 1), (2, 3), (7, 5), (19, 33), (19, 33), (19, 33), (19, 33)]
    dtypes = ["u1", "u1", "f4", "f4", "u1", "i8", "?", "f2", "f4", "f8"]
    for shape, dtype in zip(shapes, dtypes, strict=True):
        inputs = [(200 * rng.random((*shape, *image.shape[2:]))).astype(dtype) for image in entry.inputs()]
        if dtype == "f4" and min(shape) > 1:
            for image in inputs:
                image.flat[rng.integers(image.size, size=8)] = [np.nan, np.inf, -np.inf, 1e30] * 2
        if dtype == "f8":
            inputs[0][...] = np.nan
        gives_a_result(xp, entry, inputs)


@on_real_libraries
@entries(lambda entry: entry.images)
def test_ordinary_dtypes_are_never_refused(xp, entry):
    """So that refusing everything cannot pass for handling odd images."""
    for dtype, unit in (("int64", 1), ("uint16", 257), ("float16", 1 / 255)):
        inputs = [(x * float(unit)).astype(dtype) if x.dtype == np.uint8 else x for x in entry.inputs()]
        xp.run(entry, *inputs)


def odd_rows(array, oddity):
    if array.dtype.kind not in "iuf" or array.ndim == 0:
        return array
    if isinstance(oddity, int):
        return array[:oddity]
    if isinstance(oddity, str):
        return np.repeat(array[:1], len(array), axis=0) if oddity == "same" else array.astype(oddity)
    if array.dtype.kind == "f":
        array = array.copy()
        array.flat[array.size // 2] = oddity
    return array


@on_real_libraries
@entries(lambda entry: not entry.images)
def test_odd_points_give_a_result_or_a_clear_error(xp, entry):
    for oddity in (0, 1, 2, "same", "int32", "float32", np.nan, np.inf, 1e30):
        inputs = map_arrays(functools.partial(odd_rows, oddity=oddity), entry.inputs())
        assert gives_a_result(xp, entry, inputs) or oddity != "float32"


def raised_by_xpcv(error):
    """Whether a `raise` in the library made this error, and not an accident in NumPy."""
    frame = inspect.getinnerframes(error.__traceback__)[-1]
    return "xpcv" in frame.frame.f_globals["__name__"] and frame.code_context[0].lstrip().startswith("raise")
