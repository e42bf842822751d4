"""The peers' modules, and the jobs for which a peer needs more than one call."""

import functools

import cv2
import numpy as np
import skimage
import sklearn.cluster
import sklearn.decomposition
import sklearn.discriminant_analysis
import sklearn.model_selection
import sklearn.neighbors
import sklearn.svm
from scipy import ndimage
from scipy.cluster import hierarchy

__all__ = ["cv2", "hierarchy", "ndimage", "np", "skimage", "sklearn"]


@functools.cache
def disc(radius):
    return skimage.morphology.disk(radius)


def sobel(image):
    return cv2.Sobel(image, cv2.CV_32F, 1, 0), cv2.Sobel(image, cv2.CV_32F, 0, 1)


def blur(image, sigma):
    """As floats, with the same four sigmas of support."""
    taps = cv2.getGaussianKernel(2 * round(4 * sigma) + 1, sigma, cv2.CV_32F)
    return cv2.sepFilter2D(image, cv2.CV_32F, taps, taps)


def sharpen(image):
    return cv2.addWeighted(image, 2, cv2.GaussianBlur(image, (0, 0), 1), -1, 0)


def canny(image):
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    return cv2.Canny(cv2.GaussianBlur(grey, (0, 0), 1), 32, 80, L2gradient=True)


def histogram(image, white):
    channels = range(image.shape[2] if image.ndim == 3 else 1)
    return [cv2.calcHist([image], [channel], None, [256], [0, white * 1.001]) for channel in channels]


def fill_holes(mask):
    outside = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    cv2.floodFill(outside, None, (0, 0), 255)
    return mask | ~outside[1:-1, 1:-1]


def remove_small(mask, area):
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    keep = stats[:, cv2.CC_STAT_AREA] >= area
    keep[0] = False
    return keep.take(labels)


def pyramid(image, levels):
    images = [image]
    for _ in range(levels - 1):
        images.append(cv2.pyrDown(images[-1]))
    return images


def rectify(image, corners):
    height, width = (round(0.8 * side) for side in image.shape[:2])
    upright = np.float32([(0, 0), (width, 0), (width, height), (0, height)])
    return cv2.warpPerspective(image, cv2.getPerspectiveTransform(corners, upright), (width, height))


def rectangles(image, boxes):
    image = image.copy()
    for x0, y0, x1, y1 in boxes.astype(int).tolist():
        cv2.rectangle(image, (x0, y0), (x1, y1), (255, 48, 48), 2, cv2.LINE_AA)
    return image


def lines(image, ends):
    return cv2.polylines(
        image.copy(), ends.astype("i4").reshape(-1, 2, 2), False, (255, 48, 48), 2, cv2.LINE_AA
    )


def dots(image, points):
    image = image.copy()
    for point in points.astype(int).tolist():
        cv2.circle(image, point, 3, (255, 48, 48), -1, cv2.LINE_AA)
    return image


def label(image, text, corner):
    """With a dark rim, as ours has."""
    image = cv2.putText(image.copy(), text, corner, 0, 0.9, (0, 0, 0), 4, cv2.LINE_AA)
    return cv2.putText(image, text, corner, 0, 0.9, (255, 255, 255), 2, cv2.LINE_AA)


def ballard(image, template):
    finder = cv2.createGeneralizedHoughBallard()
    finder.setTemplate(template)
    return finder.detect(image)


def track(a, b, points):
    """There and back, as ours does."""
    return cv2.calcOpticalFlowPyrLK(b, a, cv2.calcOpticalFlowPyrLK(a, b, points, None)[0], None)


def slic(image, count):
    side = round((image.shape[0] * image.shape[1] / count) ** 0.5)
    found = cv2.ximgproc.createSuperpixelSLIC(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), cv2.ximgproc.SLIC, side)
    found.iterate(10)
    found.enforceLabelConnectivity()
    return found.getLabels()


def write_jpeg(path, image):
    """With our quality, and like ours without chroma subsampling."""
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    return cv2.imwrite(path, image, (cv2.IMWRITE_JPEG_QUALITY, 95, *sampling))


def kmeans(points, k):
    return cv2.kmeans(points, k, None, (3, 300, 1e-4), 1, cv2.KMEANS_PP_CENTERS)


def calibrate(board, shots):
    flags = cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    return cv2.calibrateCamera([board] * len(shots), shots, (320, 240), None, None, flags=flags)


def calibrate_stereo(board, left, right):
    lenses = (*calibrate(board, left)[1:3], *calibrate(board, right)[1:3])
    flags = cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3 | cv2.CALIB_USE_INTRINSIC_GUESS
    return cv2.stereoCalibrate([board] * len(left), left, right, *lenses, (320, 240), flags=flags)


def cloud(points):
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def normals(points):
    import open3d

    (found := cloud(points)).estimate_normals(open3d.geometry.KDTreeSearchParamKNN(16))
    return found.normals
