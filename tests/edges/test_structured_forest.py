from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import skimage.morphology

import xpcv
from tests.shared.support import assert_same, in_four_units, photo, share_within_a_pixel
from xpcv import edges

FORMAT_1 = Path(__file__).parent / "data"


def scene(seed, side=64):
    """A disc of another hue, both under stripes of far greater contrast that are no boundary."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((side, side))
    labels = np.hypot(*(np.stack([y, x]) - rng.uniform(26, 38, (2, 1, 1)))) < rng.uniform(12, 18)
    image = np.where(labels[..., None], [150, 100, 100], [100, 120, 130]) + 60 * (x[..., None] // 4 % 2)
    return (image + rng.normal(0, 2, image.shape)).astype(np.uint8), labels


IMAGES, LABELS = zip(*map(scene, range(6)), strict=True)


def f_measure(strength, labels):
    outline = (labels != np.roll(labels, -1, 0)) | (labels != np.roll(labels, -1, 1))
    return xpcv.metrics.boundaries(
        [strength], [skimage.morphology.thin(outline)], thresholds=19, tolerance=0.025
    ).ods


def small_forest(**options):
    return edges.StructuredForest(trees=2, patches=2000, **options)


@pytest.mark.parametrize(
    "make", [small_forest, lambda: edges.PatchClassifier(patches=1500)], ids=["forest", "patches"]
)
def test_learns_what_canny_cannot(xp, make):
    model, (image, labels) = make().fit(*xp.put((IMAGES[:3], LABELS[:3]))), scene(99)
    options = {"multiscale": False} if make is small_forest else {}
    strength = xp.run(model.predict, image, **options)
    assert strength.dtype == np.float32 and 0 <= strength.min() < strength.max() <= 1
    assert f_measure(strength, labels) > 0.8 > 0.4 > f_measure(edges.canny(image), labels)


def test_training_resumes_to_the_same_forest(tmp_path):
    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small_forest().fit(IMAGES, LABELS, checkpoint=tmp_path, progress=interrupt)
    (first,) = tmp_path.iterdir()
    written = first.stat().st_mtime_ns
    resumed = small_forest().fit(IMAGES, LABELS, checkpoint=tmp_path)
    assert first.stat().st_mtime_ns == written and len(list(tmp_path.iterdir())) == 2
    assert_same(
        resumed.predict(IMAGES[0]), small_forest().fit(IMAGES, LABELS).predict(IMAGES[0]), tolerance=0
    )
    small_forest().fit(IMAGES[1:], LABELS[1:], checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("kind", [edges.StructuredForest, edges.PatchClassifier])
def test_files_of_format_1_open_and_save_again(tmp_path, kind):
    model, (image, labels) = kind.load(FORMAT_1 / f"{kind.__name__}.npz"), scene(99)
    model.save(tmp_path / "again.npz")
    assert_same(kind.load(tmp_path / "again.npz").predict(image), model.predict(image), tolerance=0)
    assert f_measure(model.predict(image), labels) > 0.8


DAMAGE = {
    "features": lambda x: x + np.uint16(40_000),
    "thresholds": lambda x: x[:-1],
    "splits": lambda x: x[::-1],
    "sizes": lambda x: x + np.array([-1, 1]),
    "masks": lambda x: x[:, :, :8],
    "drawn": lambda x: ~x,
    "format_version": lambda x: x + 1,
}


@pytest.mark.parametrize("field", DAMAGE)
def test_a_damaged_or_newer_forest_is_refused(tmp_path, field):
    fields = dict(np.load(FORMAT_1 / "StructuredForest.npz"))
    np.savez(tmp_path / "bad.npz", **fields | {field: DAMAGE[field](fields[field])})
    with pytest.raises(ValueError, match=r"bad\.npz.*(damaged|upgrade)"):
        edges.StructuredForest.load(tmp_path / "bad.npz")


def test_bundled_forest_outlines_a_disc_and_ignores_flat_and_missing_parts(xp):
    y, x = np.indices((72, 90))
    disc = np.hypot(x - 30, y - 36) < 18
    image = np.where(disc[..., None], [200, 60, 40, 255], [40, 90, 160, 255]).astype(np.uint8)
    image[:, 66:] = np.random.default_rng(0).integers(256, size=(72, 24, 4)) * [1, 1, 1, 0]
    assert f_measure(xp.run(edges.boundaries, image, multiscale=False), disc) > 0.95
    assert xp.run(edges.boundaries, np.full((20, 20), 7.0), multiscale=False).max() < 0.02


def test_bundled_forest_follows_the_image():
    first, *others = (edges.boundaries(image) > 0.2 for image in in_four_units(photo()))
    assert first.sum() > 300 and min(share_within_a_pixel(other, first) for other in others) > 0.995


def test_bad_training_data_is_named():
    for labels, message in [
        (LABELS[1:], "6 images, got 5"),
        ([x[1:] for x in LABELS], r"segmentations\[0\]"),
        ([x * 0 for x in LABELS], "single"),
    ]:
        with pytest.raises(ValueError, match=message):
            small_forest().fit(IMAGES, labels)


def test_a_forest_waits_once_after_its_upload_since_other_streams_may_read_it(xp):
    model = edges.StructuredForest.load(FORMAT_1 / "StructuredForest.npz")
    with mock.patch("xpcv.edges._structured_forest.synchronize") as wait:
        for _ in range(2):
            xp.run(model.predict, IMAGES[0][:20, :20], multiscale=False)
    assert wait.call_count == 1
