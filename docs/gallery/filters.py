"""Blur, median, gradient and Laplacian."""

from pictures import sample, save

import xpcv

photo = sample("coffee.png")[:, 100:500]
gray = xpcv.color.to_gray(photo)
slope = xpcv.filters.gradient(gray).magnitude
curvature = xpcv.filters.laplacian_of_gaussian(gray, 3, normalized=True)
blurs = xpcv.filters.gaussian(photo, 5), xpcv.filters.median(photo, 15)
save("filters.jpg", photo, *blurs, (slope / 25).clip(0, 1), (0.5 + curvature / 80).clip(0, 1))
