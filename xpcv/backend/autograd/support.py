"""What each public function does with a tensor that requires a gradient. Any other refuses it."""


def _names(**topics: str) -> list[str]:
    return [f"{topic}.{name}" for topic, names in topics.items() for name in names.split()]


_IN_THE_IMAGE = _names(
    filters="box derivative difference_of_gaussians gaussian gradient laplacian laplacian_of_gaussian "
    "pad sharpen sobel",
    color="convert to_gray",
    transform="pyramid resize",
    features="harris hog structure_tensor",
)
# The parameters in which each function is differentiable.
DIFFERENTIABLE = dict.fromkeys(_IN_THE_IMAGE, ("image",)) | {
    "filters.convolve": ("image", "kernel"),
    "filters.correlate": ("image", "kernel"),
    "filters.Gradient.magnitude": ("self",),
    "transform.remap": ("image", "xy"),
    "transform.rotate": ("image", "angle"),
    "transform.warp": ("image", "transform"),
    "features.match_template": ("image", "template"),
    "flow.lucas_kanade": ("a", "b"),
    "fit.least_squares": ("data", "weights"),
    "geometry.Transform.__call__": ("self", "points"),
    "geometry.Transform.__matmul__": ("self", "other"),
    "geometry.Transform.inverse": ("self",),
}
# Masks and labels have no gradient to lose.
DISCRETE = _names(
    edges="canny hysteresis sobel",
    regions="clear_border expand fill_holes from_polygons label outlines relabel remove_small skeleton "
    "split_touching threshold watershed",
    segment="Background.apply by_clustering felzenszwalb grabcut motion objects superpixels",
    transform="coverage",
    volume="fill_holes label objects threshold watershed",
)
# Their results are images, which go back to the half precision that came in.
KEEP_DTYPE = _names(
    camera="Camera.undistort",
    color="clahe equalize gamma match_histogram stretch to_gray",
    filters="bilateral box denoise gaussian guided median pad sharpen",
    regions="closing dilate erode opening",
    retarget="amplify carve carve_video crop remove_object",
    transform="pyramid rectify remap resize rotate warp",
    volume="closing dilate erode gaussian median opening resize warp",
)
