import numpy as np
import pytest
from scipy import ndimage

from xpcv import learn

RNG = np.random.default_rng(0)
NAMES = np.array(["ann", "bo", "cy", "di"] * 6)
# Four smooth patterns, each under a strong ramp of light in a random direction.
_PEOPLE = ndimage.gaussian_filter(RNG.normal(size=(4, 12, 10)), (0, 1, 1))
_LIGHT = np.tensordot(RNG.normal(size=(24, 2)), np.indices((12, 10)) - 5, 1)
FACES = (np.tile(_PEOPLE, (6, 1, 1)) + 0.2 * _LIGHT + 0.02 * RNG.normal(size=(24, 12, 10))).astype(np.float32)


def test_fisherfaces_ignore_the_lighting_that_eigenfaces_follow(xp):
    eigen, fisher = (
        model.fit(xp.put(FACES[:16]), NAMES[:16]) for model in (learn.Eigenfaces(), learn.Fisherfaces())
    )
    assert eigen.score(xp.put(FACES[16:]), NAMES[16:]) < 1 == fisher.score(xp.put(FACES[16:]), NAMES[16:])
    np.testing.assert_allclose(xp.run(eigen.reconstruct, FACES[3]), FACES[3], atol=1e-4)


@pytest.mark.parametrize("factor", [1 / 255, 16])
def test_faces_in_other_units_are_refused(xp, factor):
    faces = 120 + 20 * FACES
    model = learn.Eigenfaces().fit(xp.put(faces), NAMES)
    model.predict(xp.put(faces / 20))  # only dark
    with pytest.raises(ValueError, match="units of the training faces"):
        model.predict(xp.put(faces * factor))
