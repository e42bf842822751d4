"""A photo, narrowed, with an object removed, and its saliency."""

import numpy as np
from pictures import sample, save

import xpcv

photo = sample("rocket.jpg")
tower = np.zeros(photo.shape[:2], bool)
tower[115:410, 425:470] = True
rocket = np.zeros_like(tower)
rocket[120:410, 300:345] = True
narrow = xpcv.retarget.carve(photo, (427, 440), protect=rocket)
save(
    "carving.jpg",
    photo,
    narrow,
    xpcv.retarget.remove_object(photo, tower, protect=rocket),
    xpcv.retarget.saliency(photo),
)
