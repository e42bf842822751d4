"""A warp, and its undoing from four corners."""

from pictures import sample, save

import xpcv

photo = sample("coffee.png")
tilt = xpcv.geometry.Homography([[1, 0.25, 0], [-0.1, 1, 0], [0.0006, 0.0005, 1]])
shift, _ = xpcv.transform.fit_canvas(photo.shape[:2], tilt)
warped = xpcv.transform.warp(photo, tilt, shape="fit", fill=255)
corners = (shift @ tilt)([(0, 0), (599, 0), (0, 399), (599, 399)])
save("transforms.jpg", photo, warped, xpcv.transform.rectify(warped, corners, aspect=1.5), width=1000)
