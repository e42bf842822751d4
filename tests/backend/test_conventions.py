"""The shared toolkit: axes, devices, records, primitives, the launcher and saved models."""

import numpy as np
import pytest

import xpcv
from tests.shared.support import photo
from xpcv.backend import primitives, storage
from xpcv.backend.cuda.common import launcher
from xpcv.backend.dtypes import cast, resolve_dtype


def test_channel_axis_is_guessed_or_asked_for(xp):
    cube = np.random.default_rng(0).random((9, 40, 6), np.float32)
    with pytest.raises(ValueError, match="channel_axis"):
        xp.run(xpcv.filters.gaussian, cube, 1)
    bands = xp.run(xpcv.filters.gaussian, cube, 1, channel_axis=-1)
    first = xp.run(xpcv.filters.gaussian, np.moveaxis(cube, -1, 0), 1, channel_axis=0)
    np.testing.assert_allclose(np.moveaxis(first, 0, -1), bands, atol=1e-6)
    np.testing.assert_allclose(bands[..., 2], xp.run(xpcv.filters.gaussian, cube[..., 2], 1), atol=1e-6)


@pytest.mark.only("strict", "cupy")
def test_mixing_devices_says_how_to_move(xp):
    with pytest.raises(ValueError, match=r"backend\.asarray"):
        xpcv.edges.canny(xp.put(photo()), mask=np.ones((128, 128), bool))


def test_rows_are_indexed_like_an_array(xp):
    votes = np.array([9, 7, 5, 3])
    lines = xp.put(xpcv.hough.Lines(votes * 1.0, votes * 0.1, votes))
    for rows in (
        1,
        -1,
        slice(1, 99),
        slice(None, None, -2),
        slice(3, 1),
        [3, 0],
        votes > 4,
        np.array([-1, 2]),
    ):
        np.testing.assert_array_equal(xpcv.backend.to_numpy(lines[xp.put(rows)]).votes, votes[rows])
    assert len(lines) == len(list(lines)) == 4
    with pytest.raises(IndexError):
        lines[[4]]


@pytest.mark.parametrize(("how", "expected"), [("add", [13, 4, 9]), ("min", [2, 4, 4]), ("max", [7, 4, 5])])
def test_scatter_counts_repeated_indices(xp, how, expected):
    target = xp.put(np.full(3, 2)) * 2
    primitives.scatter(target, *xp.put((np.array([0, 2, 0]), np.array([7, 5, 2]))), how)
    assert xpcv.backend.to_numpy(target).tolist() == expected


def test_top_per_group_breaks_ties_by_position(xp):
    values, groups = np.array([1.0, 5, 5, 5, 2]), np.array([0, 0, 0, 0, 2])
    positions, real = xp.run(primitives.top_per_group, values, groups, 3, 2)
    assert positions.tolist() == [[1, 2], [0, 0], [4, 0]] and real.sum(axis=1).tolist() == [2, 0, 1]


def test_cast_rounds_and_clamps(xp):
    values = np.array([np.nan, -3, 0.5, 1.5, 254.6, 1e30])
    to_bytes, to_longs = (
        xp.run(lambda x, d=d: cast(x, resolve_dtype(d, x)), values) for d in ("uint8", "int64")
    )
    assert to_bytes.tolist() == [0, 0, 0, 2, 255, 255] and to_longs[-1] > 9.2e18


@pytest.mark.only("cudasim", "cupy")
def test_launcher_checks_each_argument(xp):
    planes, floor, out = xp.put(
        (np.ones((1, 4, 4), np.float32), np.zeros(1, np.float32), np.ones((1, 4, 4), bool))
    )
    wrong = {
        "must be float32": (planes, out, 4, 4, xp.put(np.zeros(1)), 1),
        "device array": (planes, out, 4, 4, np.zeros(1, np.float32), 1),
        "host int32": (planes, out, 4.0, 4, floor, 1),
        "contiguous": (planes, out[:, ::-1, :], 4, 4, floor, 1),
        "takes 6": (planes, out, 4, 4, floor),
    }
    for message, arguments in wrong.items():
        with pytest.raises((TypeError, ValueError), match=message):
            launcher.launch("features.peaks.mark_peaks", 1, (32, 8), *arguments)


def test_saved_models_are_checked(tmp_path):
    path = tmp_path / "model.npz"
    storage.save_model(path, "toy", 2, {"weights": np.arange(3), "name": "x"})
    assert storage.load_model(path, "toy", 2, lambda fields: (fields["weights"].sum(), fields["name"])) == (
        3,
        "x",
    )
    for kind, version, message in [("toy", 1, "newer"), ("camera", 2, "holds a toy")]:
        with pytest.raises(ValueError, match=message):
            storage.load_model(path, kind, version, dict)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match=r"model\.npz.*damaged"):
        storage.load_model(path, "toy", 2, dict)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), storage.atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
