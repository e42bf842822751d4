import functools

import numpy as np
import pytest

import xpcv
from tests.detect.scenes import SAVED, scene, scenes
from tests.shared.support import assert_same, photo
from xpcv import detect, metrics
from xpcv.detect._pyramid import MAX_SHIFT, as_scenes, build_pyramid
from xpcv.detect._sliding_window import Scan, best_placements, mirror

KINDS = {"hog": detect.HogDetector, "parts": functools.partial(detect.PartsDetector, parts=3)}
BOTH = pytest.mark.parametrize("kind", KINDS)


@functools.cache
def trained(kind):
    return KINDS[kind]().fit(*scenes(range(10)), negatives=[photo("camera")])


def saved(kind):
    return (detect.HogDetector if kind == "hog" else detect.PartsDetector).load(SAVED / f"{kind}-1.npz")


@BOTH
def test_a_trained_detector_finds_new_objects_with_tight_boxes(kind):
    images, truths = scenes(range(100, 112))
    found = [trained(kind).predict(image) for image in images]
    assert metrics.detections(found, truths, iou=0.75).ap > 0.9 and sum(map(len, found)) == 12
    assert len(trained(kind).predict(photo("coffee"), threshold=0)) == 0


@BOTH
def test_objects_at_the_border_and_of_other_sizes(kind):
    places = (-4, 30, 56, 1, 0), (70, 0, 50, 0, 0.1), (150, 10, 130, 0, 0), (80, 97, 53, 1, 0)
    image, truths = scene(1, places, (150, 260))
    assert metrics.detections([trained(kind).predict(image)], [truths], iou=0.7).ap == 1
    image, truths = scene(1, ((40, 30, 24, 0, 0),))
    assert metrics.detections([trained(kind).predict(image, min_size=20)], [truths]).ap == 1


@pytest.mark.only("numpy", "portable", "strict", "cupy", "cupy-portable")
@BOTH
def test_training_stays_on_the_device(xp, kind):
    images, boxes = zip(*(scene(seed, ((6, 4, 48, seed, 0),), (56, 64)) for seed in (0, 1)), strict=True)
    detector = KINDS[kind]().fit(xp.put(images), boxes)
    assert type(detector.weights_) is type(xp.put(images[0]))
    assert metrics.iou(xp.run(detector.predict, images[1]).boxes[:1], boxes[1]) > 0.7


def test_parts_follow_what_moves_and_mirror_with_the_image():
    high, low = (trained("parts").predict(scene(5, ((40, 15, 52, 0, drop),))[0])[0] for drop in (0, 0.15))
    assert high.parts.shape == (3, 4)
    assert np.ptp((low.parts - high.parts)[:, 1]) > 3
    image = scene(5, ((40, 15, 52, 0, 0),))[0]
    flipped = trained("parts").predict(image[:, ::-1])[0]
    np.testing.assert_allclose(flipped.scores, high.scores, atol=1e-3)
    np.testing.assert_allclose(112 - flipped.boxes[[2, 0]], high.boxes[[0, 2]], atol=0.01)
    np.testing.assert_allclose(112 - flipped.parts[:, [2, 0]], high.parts[:, [0, 2]], atol=0.01)


def test_a_windows_score_is_the_product_of_its_vector():
    component, _, finest = trained("parts")._components()[0]
    scan = Scan(
        component, build_pyramid(as_scenes(photo(), -1, "auto")[0][0], finest, component.window, True)
    )
    windows = scan.windows()[::7]
    np.testing.assert_allclose(scan.vectors(windows) @ component.weights, scan.scores[windows], atol=1e-4)


def test_mirrored_features_are_those_of_the_flipped_image(xp):
    def features(image):
        picture = as_scenes(image, -1, "auto")[0][0]
        return picture.features(picture.stack, 8)

    image = photo()[:32, 30:78]
    assert_same(
        xp.run(lambda x: mirror(features(x)), image), xp.run(features, image[:, ::-1]), tolerance=1e-4
    )


def test_the_distance_transform_equals_brute_force(xp):
    rng, side = np.random.default_rng(0), 2 * MAX_SHIFT + 1
    scores, gains = rng.random((1, 16, 20), np.float32), -rng.random((1, 2, side), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(scores[0], (side, side))[1::2, 3::2]
    expected = (windows + gains[0, 0] + gains[0, 1, :, None]).max((2, 3))
    got = xp.run(best_placements, scores, np.array([(3, 1)]), gains, expected.shape)
    np.testing.assert_allclose(got[0], expected, atol=1e-6)


def test_components_learn_objects_of_different_shapes():
    images, boxes = scenes(range(8))
    images, boxes = images + [x.T for x in images], boxes + [x[:, [1, 0, 3, 2]] for x in boxes]
    detector = detect.HogDetector(components=2).fit(images, boxes)
    image, truth = scene(100)
    found = [detector.predict(x) for x in (image, image.T)]
    assert metrics.detections(found, [truth, truth[:, [1, 0, 3, 2]]], iou=0.7).ap == 1


def test_ignored_objects_are_not_learned_as_background():
    images, boxes = scenes(range(12))
    labelled, ignored = boxes[:3] + [[]] * 9, [[]] * 3 + boxes[3:]
    best = [
        detect.HogDetector().fit(images, labelled, ignore=ignore).predict(images[8], threshold=-2).scores[0]
        for ignore in (None, ignored)
    ]
    assert best[1] > best[0] + 0.3


@BOTH
def test_saved_detectors_load(kind, tmp_path):
    image, truth = scene(100)
    trained(kind).save(tmp_path / "model.npz")
    assert_same(type(trained(kind)).load(tmp_path / "model.npz").predict(image), trained(kind).predict(image))
    assert metrics.iou(saved(kind).predict(image).boxes[:1], truth) > 0.75


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("anchors_", lambda x: x + 99),
        ("anchors_", lambda x: x - 99),
        ("shapes_", lambda x: x * [2, 2, 1, 1, 1]),
        ("shapes_", lambda x: x * [1, 1, 1, 1, 1e-9]),
        ("weights_", lambda x: x[:-1]),
    ],
)
def test_damaged_files_are_refused(tmp_path, name, damage):
    fields = dict(np.load(SAVED / "parts-1.npz"))
    np.savez(tmp_path / "model.npz", **fields | {name: damage(fields[name])})
    with pytest.raises(ValueError, match="damaged"):
        detect.PartsDetector.load(tmp_path / "model.npz")


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([[]], "at least one"),
        ([[(0.1, 0.1, 0.5, 0.9)]], "pixels"),
        ([[(50, 9, 20, 40)]], "x0 ≤ x1"),
        ([[], []], "each of 1"),
    ],
)
def test_wrong_boxes_are_refused(boxes, cause):
    with pytest.raises(ValueError, match=cause):
        detect.HogDetector().fit([scene(0)[0]], boxes)


def test_progress_is_reported():
    stages = set()
    detect.HogDetector().fit(*scenes(range(2)), progress=lambda stage, *_: stages.add(stage))
    assert len(stages) == 3


def test_boxes_and_parts_are_drawn(xp):
    found = detect.Detections(np.array([[2.0, 1, 9, 8]]), np.ones(1), np.array([[[4.0, 3, 7, 6]]]))
    outline = np.zeros((10, 10), bool)
    outline[1:8, 2:9], outline[2:7, 3:8] = True, False
    plain, with_parts = (
        xp.run(xpcv.draw.boxes, np.zeros((10, 10)), found, width=1, parts=x) for x in (False, True)
    )
    np.testing.assert_array_equal(plain[..., 0] == 255, outline)
    assert with_parts[3, 4:7].any(1).all() and not with_parts[4, 5].any()


def test_blank_and_missing_areas_hold_nothing():
    for image in (np.full((100, 150), 99, np.uint8), np.full((100, 150), np.nan)):
        assert len(saved("hog").predict(image, threshold=-100)) == 0
