import numpy as np
from scipy import ndimage

CORNERS = np.array([(20, 20), (70, 20), (70, 70), (20, 70)])


def view_of(scene, transform, shape):
    """By SciPy, the view whose points `transform` maps into the scene."""
    x, y = np.moveaxis(transform(np.stack(np.indices(shape)[::-1], -1)), -1, 0)
    return ndimage.map_coordinates(scene.astype(float), [y, x], mode="mirror")
