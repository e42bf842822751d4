"""What the rows' calls are given. Each input is made when a row first names it."""

import dataclasses
import tempfile
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

import xpcv
from benchmarks.registry import photo
from tests.shared import boards, scenes

KINDS = {"grey": "grey", "rgb": "RGB", "u16": "uint16", "f32": "float32"}


def outline():
    """200 points round a star, as a traced contour has them."""
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    return ((80 + 25 * np.sin(5 * angles)) * [1.3 * np.cos(angles), np.sin(angles)]).T.round() + np.array(
        [160, 120]
    )


class Images:
    """A photo `a` of one size and kind, and what is made from it. uint16 and float32 are grey."""

    def __init__(self, shape, kind):
        self.h, self.w = h, w = shape
        self.rgb = (
            photo() if h == 1080 else cv2.resize(photo()[:480, :640], (w, h), interpolation=cv2.INTER_AREA)
        )
        self.grey = cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)
        unit = cv2.cvtColor(self.rgb / np.float32(255), cv2.COLOR_RGB2GRAY)
        self.a = {"grey": self.grey, "rgb": self.rgb, "u16": (unit * 65535).astype("u2"), "f32": unit}[kind]
        self.white = {"u16": 65535, "f32": 1}.get(kind, 255)
        self.rng = np.random.default_rng(0)
        self.k5, self.k31 = (self.rng.random((size, size), "f4") / size**2 for size in (5, 31))
        self.tilt = np.array([[0.95, 0.08, w / 96], [-0.05, 1.02, h / 36], [0.04 / w, 0.01 / h, 1]])
        self.affine = self.tilt[:2]
        self.turn = cv2.getRotationMatrix2D(((w - 1) / 2, (h - 1) / 2), -np.degrees(0.3), 1)
        self.quad = np.float32([(0.1, 0.1), (0.9, 0.15), (0.95, 0.9), (0.05, 0.85)]) * np.float32([w, h])
        self.K = np.array([[w, 0, w / 2], [0, w, h / 2], [0, 0, 1]])
        self.distortion = boards.DISTORTION
        self.ideal, self.lens = (
            xpcv.camera.Camera(self.K),
            xpcv.camera.Camera(self.K, distortion=self.distortion),
        )
        self.fisheye = xpcv.camera.Camera(self.K, distortion=(0.02, -0.01), lens="fisheye")
        self.spots = self.rng.uniform(0, (w, h), (50, 2)).round()
        self.boxes = np.c_[self.spots, self.spots + h // 8]
        self.keypoints = cv2.KeyPoint.convert(self.spots.astype("f4"))
        self.pairs = [cv2.DMatch(i, i, 0) for i in range(len(self.spots))]
        self.ring = xpcv.geometry.Circle((w // 2, h // 2), h // 3)
        self.solid_turn = np.array([[0.98, 0.1, 0, 2], [-0.1, 0.98, 0, 9], [0, 0, 1.1, -0.1], [0, 0, 0, 1]])

    @cached_property
    def b(self):
        """The next frame."""
        return np.roll(self.a, (1, -3), axis=(0, 1))

    @cached_property
    def unit(self):
        return self.a / np.float32(self.white)

    @cached_property
    def solid(self):
        """Four slices, each a quarter of the photo's pixels."""
        return np.stack([self.a[y::2, x::2] for y, x in np.ndindex(2, 2)])

    @cached_property
    def solid_mask(self):
        return self.solid > 110

    @cached_property
    def hazy(self):
        return self.a // 2 + 60

    @cached_property
    def star(self):
        return (outline() * self.h / 240).astype("i4")

    @cached_property
    def hsv(self):
        return xpcv.color.convert(self.rgb, "rgb", "hsv")

    @cached_property
    def hsv_degrees(self):
        return self.hsv * np.float32([360, 1, 1])

    @cached_property
    def lab(self):
        return xpcv.color.convert(self.rgb, "rgb", "lab")

    @cached_property
    def mask(self):
        return self.grey > 110

    @cached_property
    def mask8(self):
        return self.mask * np.uint8(255)

    @cached_property
    def labels(self):
        return cv2.connectedComponents(self.mask8)[1]

    @cached_property
    def slope(self):
        return xpcv.filters.gradient(self.grey).magnitude

    @cached_property
    def markers(self):
        markers = np.zeros((self.h, self.w), np.int32)
        grid = markers[20::40, 20::40]
        grid[...] = 1 + np.arange(grid.size).reshape(grid.shape)
        return markers

    @cached_property
    def edge_map(self):
        return xpcv.edges.canny(self.grey)

    @cached_property
    def edge_map8(self):
        return self.edge_map * np.uint8(255)

    @cached_property
    def coins(self):
        image = self.grey // 4
        for x, y in self.spots[:8].astype(int).tolist():
            cv2.circle(image, (x, y), 20 + x % 20, 220, -1, cv2.LINE_AA)
        return image

    @cached_property
    def coin(self):
        return cv2.circle(
            np.full((80, 80), 30, "u1"), (40, 40), 20 + int(self.spots[0, 0]) % 20, 220, -1, cv2.LINE_AA
        )

    @cached_property
    def grid(self):
        """The patches of `dense_sift`. OpenCV's descriptor is six times a keypoint's size across."""
        return [
            cv2.KeyPoint(x, y, 16 / 6, 0) for y in range(8, self.h - 7, 8) for x in range(8, self.w - 7, 8)
        ]

    @cached_property
    def patch(self):
        return self.a[100:132, 150:182].copy()

    @cached_property
    def xy(self):
        return np.stack(np.indices((self.h, self.w), np.float32)[::-1], axis=2) * np.float32(0.9)

    @cached_property
    def corners(self):
        return cv2.goodFeaturesToTrack(self.grey, 200, 0.01, 5)[:, 0]

    @cached_property
    def board(self):
        image = boards.photograph(boards.looking_at_board(boards.TURNS[0]))
        return cv2.resize(image, (self.w, self.h), interpolation=cv2.INTER_CUBIC)

    @cached_property
    def folder(self):
        return tempfile.TemporaryDirectory()

    def _saved(self, name):
        xpcv.io.write(path := str(Path(self.folder.name, name)), self.a)
        return path

    @cached_property
    def png(self):
        return self._saved("a.png")

    @cached_property
    def jpg(self):
        return self._saved("a.jpg")

    @cached_property
    def flo(self):
        xpcv.io.write_flow(path := str(Path(self.folder.name, "a.flo")), self.xy)
        return path

    @cached_property
    def tif(self):
        return self._saved("a.tif")


class Points:
    """Sets of 200 points, and other small problems. Names that end in `wild` have outliers."""

    def __init__(self):
        rng, geometry = np.random.default_rng(0), xpcv.geometry
        self.H, self.K, self.distortion = scenes.VIEW, boards.LENS, boards.DISTORTION
        self.p, self.q = scenes.matches(count=200, outliers=0)
        self.q_wild = scenes.matches(count=200, outliers=60)[1]
        similar = geometry.Similarity.from_parts(angle=0.2, scale=1.1, translation=(20, -9))
        self.s, self.s_wild = (scenes.matches(similar, 200, outliers=count)[1] for count in (0, 60))
        self.left, self.right = scenes.two_views(200, outliers=0)
        self.right_wild = scenes.two_views(200, outliers=60)[1]
        self.line, self.line_wild = (scenes.noisy_line(200, outliers=count) for count in (0, 40))
        angles = rng.uniform(0, 6.28, 200)
        self.ring = 50 * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(100, 0.3, (200, 2))
        self.oval = (self.ring @ [[1.4, 0.3], [0, 0.8]]).astype("f4")
        self.star = np.ascontiguousarray(outline(), "f4")

        self.solid = rng.uniform(0, 4, (200, 3))
        self.views = [boards.looking_at_board(turn) for turn in boards.TURNS]
        self.view, self.turn = self.views[0], np.array(boards.TURNS[0])
        self.pixels = self.view.project(self.solid)
        self.pair = [xpcv.camera.Camera(view.K, view.R, view.t) for view in self.views[:2]]
        self.projections = [view.K @ np.c_[view.R, view.t] for view in self.pair]
        self.seen = [view.project(self.solid) for view in self.pair]
        self.board = xpcv.camera.chessboard_points((7, 5)).astype("f4")
        self.shots = [
            (view.project(self.board) + rng.normal(0, 0.1, (35, 2))).astype("f4") for view in self.views
        ]
        rights = [dataclasses.replace(view, t=view.t - (0.5, 0, 0)) for view in self.views]
        noise = np.random.default_rng(1).normal(0, 0.1, (len(rights), 35, 2))
        self.right_shots = list(np.float32([view.project(self.board) for view in rights] + noise))
        turn = self.pair[1].R @ self.pair[0].R.T
        self.pose = turn, (self.pair[1].t - turn @ self.pair[0].t)[:, None]

        self.descriptors = rng.random((200, 128), "f4")
        self.others = self.descriptors[::-1] + rng.random((200, 128), "f4") / 4
        self.boxes, self.scores = np.c_[self.p, self.p + 60], rng.random(200)
        self.sized_boxes = np.c_[self.p, np.full((200, 2), 60)]
        self.y = np.arange(200) % 4
        self.X = (rng.normal(size=(200, 16)) + 2 * rng.normal(size=(4, 16))[self.y]).astype("f4")
