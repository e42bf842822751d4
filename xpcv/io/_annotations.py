"""Annotated segmentations and boundaries, as the Berkeley data set stores them."""

from pathlib import Path
from typing import Literal

import numpy as np

from xpcv._typing import Array, BackendName, PathLike
from xpcv.backend.arrays import asarray
from xpcv.backend.checks import choice
from xpcv.io._read import read


def _from_image(image: np.ndarray) -> np.ndarray:
    """A grey image holds labels, and in a colour image each colour is one."""
    if image.ndim == 3 and image.shape[2] <= 4:
        return np.unique(image.reshape(-1, image.shape[2]), axis=0, return_inverse=True)[1].reshape(
            image.shape[:2]
        )
    return image


def _outlines(labels: np.ndarray) -> np.ndarray:
    """The pixels whose right or lower neighbour has another label, thinned as detected edges will be."""
    from xpcv.backend.host.metrics.boundaries import thinned

    padded = np.pad(labels, ((0, 0), (0, 1), (0, 1)), "edge")
    return np.stack(
        [thinned(each) for each in (labels != padded[:, 1:, :-1]) | (labels != padded[:, :-1, 1:])]
    )


def read_annotations(
    path: PathLike,
    *,
    kind: Literal["boundaries", "segmentation"] = "boundaries",
    backend: BackendName = "numpy",
) -> Array:
    """Read the annotated segmentations or boundaries of one image.

    Parameters
    ----------
    path : str or path
        One of the Berkeley data set's .mat files, an .npz with an array named after `kind`, or an image of
        labels.
    kind : {"boundaries", "segmentation"}
        What to read. Boundaries that the file lacks are taken from its segmentation.
    backend : {"numpy", "cupy"}
        The array library of the result.

    Returns
    -------
    annotations : array, shape (K, H, W)
        Bool boundaries or int32 labels, one plane for each annotation.
    """
    choice(kind, "kind", ("boundaries", "segmentation"))
    suffix = Path(path).suffix.lower()
    if suffix not in (".mat", ".npz"):
        found = {"segmentation": _from_image(np.asarray(read(path)))}
    else:
        with open(path, "rb") as file:
            try:
                if suffix == ".npz":
                    found = dict(np.load(file, allow_pickle=False))
                else:
                    from scipy.io import loadmat

                    records = [cell[0, 0] for cell in loadmat(file)["groundTruth"].ravel()]
                    found = {
                        name.lower(): np.stack([r[name] for r in records]) for name in records[0].dtype.names
                    }
            except Exception as error:  # each decoder has error types of its own
                raise ValueError(
                    f"cannot read {path} as annotations: {type(error).__name__}: {error}"
                ) from error
    stored = found.get(kind, found.get("segmentation"))
    if stored is None or stored.ndim not in (2, 3) or stored.size == 0:
        raise ValueError(f"{path} holds no (K, H, W) array named {kind}")
    stored = stored.reshape(-1, *stored.shape[-2:])
    if kind == "segmentation":
        return asarray(np.ascontiguousarray(stored, np.int32), backend)
    return asarray(np.ascontiguousarray(stored != 0 if kind in found else _outlines(stored)), backend)
