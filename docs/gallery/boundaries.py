"""Sobel, Canny, the patch classifier and the structured forest on one photo."""

from pictures import sample, save

import xpcv

photo = xpcv.transform.resize(sample("astronaut.png"), (360, 360))
# The classifier here learns from the regions that the library itself finds in two other photos.
others = [sample("coffee.png"), sample("chelsea.png")]
regions = [xpcv.segment.felzenszwalb(xpcv.filters.median(other, 7)) for other in others]
classifier = xpcv.edges.PatchClassifier(patches=20_000).fit(others, regions)
learned = [1 - strength for strength in (classifier.predict(photo), xpcv.edges.boundaries(photo))]
save("boundaries.jpg", photo, ~xpcv.edges.sobel(photo), ~xpcv.edges.canny(photo), *learned, width=1500)
