import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from xpcv.geometry import Affine, Circle, Homography, Line, Plane, Rigid, Similarity, Translation


def test_parts_come_back(xp):
    flat = {"angle": 2.5, "scale": (2, -0.5), "shear": 0.3, "translation": (4, 5)}
    solid = {"angle": (0.3, -2, 1), "scale": (2, 3, 0.5), "shear": (0.1, 0.2, 0.3), "translation": (4, 5, 6)}
    for kind, parts in [(Affine, flat), (Affine, solid), (Similarity, {"angle": (0, 3.14, 0), "scale": 2})]:
        transform = xp.put(kind.from_parts(**parts))
        for name, value in parts.items():
            np.testing.assert_allclose(xp.run(getattr, transform, name), value, atol=1e-12)


def test_rotations_turn_from_x_toward_y_about_the_centre():
    turn = Rigid.from_parts(angle=np.pi / 2, center=(10, 10))
    np.testing.assert_allclose(turn([[10, 10], [11, 10]]), [[10, 10], [10, 11]], atol=1e-12)
    vector = [0.4, -1.1, 2.0]
    np.testing.assert_allclose(
        Rigid.from_parts(angle=vector).rotation, Rotation.from_rotvec(vector).as_matrix()
    )


def test_composition_does_the_right_side_first_and_widens_the_kind(xp):
    points = np.random.default_rng(0).normal(size=(5, 2))
    shift, grow = Translation.from_parts(translation=(1, 2)), Similarity.from_parts(scale=3, angle=1)
    tilt = Homography([[1, 0.1, 0], [0, 2, 3], [0.01, 0.02, 2]])
    for first, second, kind in [
        (shift, grow, Similarity),
        (tilt, grow, Homography),
        (shift, shift, Translation),
    ]:
        both = xp.put(second) @ first
        assert type(both) is kind
        np.testing.assert_allclose(xp.run(both, points), second(first(points)))
        np.testing.assert_allclose(xp.run(both.inverse, second(first(points))), points)


@pytest.mark.parametrize(
    ("kind", "matrix", "message"),
    [
        (Rigid, np.diag([1, -1, 1]), "reflection"),
        (Rigid, np.diag([2, 2, 1]), "rotation"),
        (Similarity, np.diag([2, 1, 1]), "rotation times a scale"),
        (Translation, np.diag([2, 2, 1]), "neither turn nor scale"),
        (Affine, [[1, 0, 0], [0, 1, 0], [0.1, 0, 1]], "last row"),
        (Homography, np.ones((3, 3)), "singular"),
        (Homography, np.eye(4), "shape"),
        (Affine, np.full((3, 3), np.nan), "finite"),
    ],
)
def test_a_matrix_must_be_of_its_kind(kind, matrix, message):
    with pytest.raises(ValueError, match=message):
        kind(matrix)


def test_distances_to_shapes():
    assert Line((0, 2), 6).distance([[9, 5], [0, 0]]).tolist() == [2, -3]
    assert Line((1, 0), 6).slope == -np.inf
    assert Plane((0, 0, 1), 1).project([[4, 5, 6]]).tolist() == [[4, 5, 1]]
    assert Circle((1, 1), 2).distance([[4, 5]]).tolist() == [3]
