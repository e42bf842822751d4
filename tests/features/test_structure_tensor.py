import dask.array as da
import numpy as np
from scipy import ndimage

from tests.shared.support import photo
from xpcv import features


def tensor_by_scipy(image, sigma):
    x, y = (ndimage.sobel(image.astype(float), axis, mode="mirror") / 8 for axis in (1, 0))
    return [ndimage.gaussian_filter(each, sigma, mode="mirror") for each in (x * x, x * y, y * y)]


def test_tensor_and_harris_equal_their_definitions(xp):
    image = photo("camera", 8)
    xx, xy, yy = tensor_by_scipy(image, 1.5)
    tensor = xp.run(features.structure_tensor, image, sigma=1.5)
    np.testing.assert_allclose([tensor.xx, tensor.xy, tensor.yy], [xx, xy, yy], atol=0.01)
    values, vectors = np.linalg.eigh(np.moveaxis(np.array([[xx, xy], [xy, yy]]), (0, 1), (2, 3)))
    np.testing.assert_allclose(tensor.eigenvalues, values[..., ::-1], atol=0.01)
    np.testing.assert_allclose(tensor.coherence, np.diff(values)[..., 0] / values.sum(-1), atol=1e-3)
    along = np.cos(tensor.orientation) * vectors[..., 0, 1] + np.sin(tensor.orientation) * vectors[..., 1, 1]
    assert np.abs(along).min() > 0.999
    expected = xx * yy - xy**2 - 0.05 * (xx + yy) ** 2
    response = xp.run(features.harris, image, sigma=1.5, k=0.05)
    np.testing.assert_allclose(response, expected, atol=1e-5 * np.abs(expected).max())


def test_classes(xp):
    square = np.zeros((40, 40), np.uint8)
    square[20:, 20:] = 200
    classes = xp.run(lambda image: features.structure_tensor(image).classify(), square)
    assert (classes[5, 5], classes[32, 20], classes[20, 20]) == (0, 1, 2)


def test_the_methods_of_a_lazy_tensor_are_lazy():
    image = photo("camera")
    lazy, whole = (features.structure_tensor(each) for each in (da.from_array(image, 50), image))
    np.testing.assert_allclose(lazy.eigenvalues.compute(), whole.eigenvalues, atol=0.01)
    assert (lazy.classify().compute() == whole.classify()).mean() > 0.999


def test_the_bands_of_a_large_image_leave_no_seams():
    image = np.random.default_rng(0).random((900, 700), np.float32)
    whole, strip = (features.structure_tensor(each, sigma=2) for each in (image, image[:, :60]))
    np.testing.assert_allclose(whole.xy[:, :50], strip.xy[:, :50], atol=1e-7)
