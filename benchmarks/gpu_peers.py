"""The nearest calls of cuCIM, Kornia and cupyx. Each takes CuPy arrays, and imports its library when run."""


def _tensor(image):
    """(H, W), (B, H, W) or (H, W, 3) as Kornia's float (B, C, H, W)."""
    import torch

    tensor = torch.from_dlpack(image).float()
    if image.shape[-1] == 3:
        return tensor.permute(2, 0, 1)[None]
    return tensor.reshape(-1, 1, *image.shape[-2:])


def _cupyx_gaussian(image):
    from cupyx.scipy import ndimage

    return ndimage.gaussian_filter(image, (0, 2, 2)[-image.ndim :], mode="mirror")


def _kornia_gaussian(image):
    import kornia

    return kornia.filters.gaussian_blur2d(_tensor(image), (17, 17), (2.0, 2.0))


def _cucim_canny(image):
    from cucim.skimage import feature

    return [feature.canny(each, 1, 32, 80) for each in image.reshape(-1, *image.shape[-2:])]


def _kornia_canny(image):
    import kornia

    return kornia.filters.canny(_tensor(image) / 255, 32 / 255, 80 / 255, (9, 9))


def _cucim_harris(image):
    from cucim.skimage import feature

    return [feature.corner_harris(each, k=0.04) for each in image.reshape(-1, *image.shape[-2:])]


def _kornia_harris(image):
    import kornia

    return kornia.feature.harris_response(_tensor(image), 0.04)


def _cupyx_label(mask):
    import cupy
    from cupyx.scipy import ndimage

    return ndimage.label(mask, cupy.ones((3, 3)))


def warp(matrix):
    def kornia_warp(image):
        import kornia

        batch = _tensor(image)
        matrices = batch.new_tensor(matrix).expand(len(batch), 3, 3)
        return kornia.geometry.transform.warp_perspective(batch, matrices, batch.shape[2:])

    return {"Kornia": kornia_warp}


GAUSSIAN = {"cupyx": _cupyx_gaussian, "Kornia": _kornia_gaussian}
CANNY = {"cuCIM": _cucim_canny, "Kornia": _kornia_canny}
HARRIS = {"cuCIM": _cucim_harris, "Kornia": _kornia_harris}
LABEL = {"cupyx": _cupyx_label}
