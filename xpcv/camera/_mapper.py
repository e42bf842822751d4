"""Incremental structure from motion on a graph of matches (Schönberger and Frahm 2016), on the host."""

import math
from collections.abc import Iterator

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace as xp
from xpcv.backend.primitives import scatter
from xpcv.camera._bundle import adjust_bundle
from xpcv.camera._locate import locate
from xpcv.camera._pinhole import Camera, posed
from xpcv.camera._relative_pose import relative_pose

# Rays that meet at less than this say little of depth. The first pair's should meet at one of the others.
_MIN_ANGLE, _FIRST_ANGLES = math.radians(1.5), (math.radians(8), math.radians(2))
# A photo is placed by so many points, which must be this fraction of those that it seems to show.
MIN_MATCHES, _MIN_FRACTION = 15, 0.25
# Everything is adjusted whenever the photos have grown by this factor, and at the end, more exactly.
_GROWTH, _ROUGH, _EXACT = 1.2, 1e-2, 1e-4
_FIRST_PAIRS = 30


def _first_of_each(keys: Array, order: Array) -> Array:
    """Those of the positions in `order` that come first among the ones with their key."""
    return order[xp.sort(xp.unique(keys[order], return_index=True)[1])]


class Mapper:
    """Keypoints are numbered through all photos, and each may be an observation of one point, its owner.

    A match joins a keypoint to a point only if the point projects there, so false matches merge no tracks.
    """

    def __init__(
        self, cameras: list[Camera], pixels: Array, views: Array, links: Array, threshold: float, key: int
    ) -> None:
        self.cameras, self.pixels, self.views, self.threshold, self.key = (
            cameras,
            pixels,
            views,
            threshold,
            key,
        )
        self.links, self.bounds = links, xp.searchsorted(views, xp.arange(len(cameras) + 1))
        self.tails, self.heads = xp.concat([links, links[:, ::-1]]).T
        self.placed = xp.zeros(len(cameras), dtype=bool)
        self.points, self.owners = xp.zeros((0, 3)), xp.full(len(pixels), -1)
        self.rays = xp.zeros((len(pixels), 3))

    def _place(self, view: int, camera: Camera) -> None:
        own = slice(*self.bounds[view : view + 2])
        self.cameras[view], self.placed[view], self.rays[own] = camera, True, camera.rays(self.pixels[own])

    def errors(self, keypoints: Array, points: Array) -> Array:
        """How far each point projects from its keypoint; NaN behind the camera."""
        errors, views = xp.empty(len(keypoints)), self.views[keypoints]
        for view in xp.flatnonzero(self.placed):
            own = xp.flatnonzero(views == view)
            errors[own] = xp.hypot(*(self.cameras[view].project(points[own]) - self.pixels[keypoints[own]]).T)
        return errors

    def _extend(self) -> None:
        """Give keypoints the points of their matches. The older point wins, which merges tracks that meet."""
        mine, theirs = self.owners[self.tails], self.owners[self.heads]
        offered = self.placed[self.views[self.tails]] & (theirs >= 0) & ((mine < 0) | (theirs < mine))
        keypoints, owners = self.tails[offered], theirs[offered]
        fitting = xp.flatnonzero(self.errors(keypoints, self.points[owners]) < self.threshold)
        chosen = _first_of_each(keypoints, fitting[xp.argsort(owners[fitting], stable=True)])
        self.owners[keypoints[chosen]] = owners[chosen]

    def _triangulate(self) -> None:
        """New points between the nearest approaches of matched rays, the widest angles first."""
        free = self.placed[self.views] & (self.owners < 0)
        links = self.links[free[self.links[:, 0]] & free[self.links[:, 1]]]
        centers = xp.stack([-each.t @ each.R for each in self.cameras])
        (a, b), (start, end) = self.rays[links.T], centers[self.views[links.T]]
        cosine, along_a, along_b = (
            xp.sum(x * y, axis=1) for x, y in ((a, b), (a, end - start), (b, end - start))
        )
        depths = xp.stack([along_a - cosine * along_b, cosine * along_a - along_b])[..., None]
        points = (start + end + (depths[0] * a + depths[1] * b) / (1 - cosine**2)[:, None]) / 2
        errors = xp.maximum(self.errors(links[:, 0], points), self.errors(links[:, 1], points))
        good = xp.flatnonzero((errors < self.threshold) & (cosine < math.cos(_MIN_ANGLE)))
        good = good[xp.argsort(cosine[good], stable=True)]
        numbers = len(self.points) + xp.arange(len(good))
        first = scatter(
            xp.full(len(free), numbers.size + len(self.points)), links[good].ravel(), numbers.repeat(2), "min"
        )
        good = good[xp.all(first[links[good]] == numbers[:, None], axis=1)]
        self.owners[links[good]] = len(self.points) + xp.arange(len(good))[:, None]
        self.points = xp.concat([self.points, points[good]])

    def _prune(self) -> None:
        """Drop observations that are off or twice in a photo, and points whose rays are nearly parallel."""
        seen = xp.flatnonzero(self.owners >= 0)
        owners = self.owners[seen]
        errors = self.errors(seen, self.points[owners])
        order = xp.argsort(errors, stable=True)[: xp.count_nonzero(errors < self.threshold)]
        kept = _first_of_each(owners * len(self.cameras) + self.views[seen], order)
        seen, owners = seen[kept], owners[kept]
        total = xp.stack([xp.bincount(owners, each, len(self.points)) for each in self.rays[seen].T], axis=1)
        count = xp.bincount(owners, minlength=len(self.points))
        is_firm = xp.linalg.vector_norm(total, axis=1) < count * math.cos(_MIN_ANGLE / 2)
        self.owners[:] = -1
        self.owners[seen] = xp.where(is_firm, xp.cumsum(is_firm) - 1, -1)[owners]
        self.points = self.points[is_firm]

    def _grow(self) -> None:
        for step in (self._extend, self._triangulate, self._extend, self._extend, self._prune):
            step()

    def _adjust(self, terms: int, tolerance: float) -> None:
        if len(seen := xp.flatnonzero(self.owners >= 0)):
            observations = self.views[seen], self.owners[seen], self.pixels[seen]
            found = adjust_bundle(self.cameras, self.points, *observations, terms, tolerance)
            self.cameras, self.points = found.cameras, found.points
            for view in xp.flatnonzero(self.placed):
                self._place(view, self.cameras[view])
            self._prune()

    def start(self) -> bool:
        """Place the two photos with the most matches among those that were taken far enough apart."""
        count, candidates = len(self.cameras), []
        pairs = self.views[self.links] @ xp.asarray([count, 1])
        names, sizes = xp.unique(pairs, return_counts=True)
        for name in names[xp.argsort(-sizes, stable=True)][:_FIRST_PAIRS].tolist():
            (i, j), (a, b) = divmod(name, count), self.pixels[self.links[pairs == name].T]
            first, second = self.cameras[i], self.cameras[j]
            if found := relative_pose(a, b, first, second, threshold=self.threshold / 2, rng=self.key):
                second = posed(second, found.model.matrix[:3, :3], found.model.matrix[:3, 3])
                cosine = xp.median(xp.sum(first.rays(a) * second.rays(b), axis=1)[found.inliers])
                candidates.append((sum(cosine > math.cos(each) for each in _FIRST_ANGLES), i, j, second))
                if candidates[-1][0] == 0:
                    break
        if not candidates or (best := min(candidates, key=lambda each: each[0]))[0] == len(_FIRST_ANGLES):
            return False
        self._place(best[1], self.cameras[best[1]])
        self._place(best[2], best[3])
        self._grow()
        self._adjust(0, _ROUGH)
        return len(self.points) >= MIN_MATCHES

    def _add_photo(self) -> bool:
        """Place the photo that shows the most points, or else the next."""
        offered = ~self.placed[self.views[self.tails]] & (self.owners[self.heads] >= 0)
        offers = xp.unique(self.tails[offered] * len(self.points) + self.owners[self.heads[offered]])
        keypoints, owners = xp.divmod(offers, max(len(self.points), 1))
        counts = xp.bincount(self.views[xp.unique(keypoints)], minlength=len(self.cameras))
        for view in xp.argsort(-counts, stable=True)[: xp.count_nonzero(counts >= MIN_MATCHES)]:
            own = self.views[keypoints] == view
            points, pixels = self.points[owners[own]], self.pixels[keypoints[own]]
            found = locate(points, pixels, self.cameras[view], threshold=2 * self.threshold, rng=self.key)
            if found and xp.sum(found.inliers) >= max(MIN_MATCHES, _MIN_FRACTION * counts[view]):
                self._place(view, found.model)
                return True
        return False

    def run(self, terms: int) -> Iterator[None]:
        """Place the others, and yield after each. `terms` are the lens's unknowns, as for `adjust_bundle`."""
        adjusted = 2
        while self._add_photo():
            self._grow()
            if (count := int(xp.sum(self.placed))) >= _GROWTH * adjusted:
                self._adjust(terms, _ROUGH)
                adjusted = count
            yield
        for tolerance in (_ROUGH, _EXACT):
            self._grow()
            self._adjust(terms if adjusted > 2 else 0, tolerance)
