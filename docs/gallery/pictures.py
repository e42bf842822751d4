"""What the gallery's scripts share. Run one from the checkout, as `python docs/gallery/lines.py`."""

import os
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import xpcv
from xpcv.color._ranges import to_opaque_bytes

FOLDER = Path(os.environ.get("XPCV_GALLERY", Path(__file__).parents[1] / "images"))


def sample(name):
    """One of the photos that come with scikit-image."""
    return xpcv.io.read(Path(skimage.data.data_dir, name))


def save(name, *pictures, width=1200):
    """Put pictures side by side in docs/images, at most `width` wide in all."""
    panels = [
        Image.fromarray(np.squeeze(to_opaque_bytes(np.atleast_3d(each)))).convert("RGB") for each in pictures
    ]
    height = round(min(panels[0].height, width / sum(panel.width / panel.height for panel in panels)))
    panels = [
        panel.resize((round(panel.width * height / panel.height), height), Image.LANCZOS) for panel in panels
    ]
    Image.fromarray(np.hstack(panels)).save(FOLDER / name, quality=85)
