"""Edges, lines and segments."""

from pictures import sample, save

import xpcv

photo = sample("rocket.jpg")
edges = xpcv.edges.canny(photo)
lines = xpcv.draw.lines(photo, xpcv.hough.lines(edges, count=12))
save("lines.jpg", lines, width=480)
save("edges-lines-segments.jpg", edges, lines, xpcv.draw.segments(photo, xpcv.hough.segments(edges)))
