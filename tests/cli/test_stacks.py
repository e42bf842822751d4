import numpy as np
import pytest
import tifffile

from tests.volume.scenes import balls
from xpcv.io._tiff import microscope_metadata

STACK = balls(2)[0].astype(np.uint8)
IMAGEJ = {"imagej": True, "resolution": (4, 4), "metadata": {"axes": "ZYX", "spacing": 0.5, "unit": "um"}}
OME = {
    "ome": True,
    "metadata": {"axes": "ZYX", "PhysicalSizeZ": 0.5, "PhysicalSizeY": 0.25, "PhysicalSizeX": 0.25},
}


@pytest.mark.parametrize(
    ("saved", "options"), [(IMAGEJ, ()), (OME, ()), ({}, ("--spacing", "0.5,0.25,0.25"))]
)
def test_a_stack_is_measured_in_its_unit(command, saved, options):
    tifffile.imwrite("a.tif", STACK, **saved)
    result = command("measure", "a.tif", "-o", "a.csv", *options)
    table = np.genfromtxt("a.csv", delimiter=",", names=True, encoding="utf-8")
    assert (result.status, result.errors) == (0, [])
    np.testing.assert_allclose(table["x"], (1.5, 3.25, 4.75), atol=0.07)
    np.testing.assert_allclose(table["diameter"], 2, atol=0.15)


def test_an_unknown_spacing_is_said(command):
    tifffile.imwrite("a.tif", STACK)
    result = command("measure", "a.tif", "--json")
    assert "in voxels" in result.errors[0] and result.json["objects"][0]["unit"] == "voxel"


def test_channels_and_time_are_not_depth(command):
    tifffile.imwrite(
        "c.tif",
        np.stack([0 * STACK, STACK], axis=1),
        **IMAGEJ | {"metadata": IMAGEJ["metadata"] | {"axes": "ZCYX"}},
    )
    tifffile.imwrite("t.tif", STACK, imagej=True, metadata={"axes": "TYX"})
    assert (
        "--channel" in command("measure", "c.tif").errors[0]
        and "TYX" in command("measure", "t.tif").errors[0]
    )
    assert len(command("measure", "c.tif", "--channel", 1, "--json").json["objects"]) == 3
    tifffile.imwrite("z.tif", STACK, **IMAGEJ)
    assert "only channel 0" in command("measure", "z.tif", "--channel", 1).errors[0]


def test_a_step_in_another_unit_is_converted(tmp_path):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "PhysicalSizeZ": 500, "PhysicalSizeZUnit": "nm"}
    tifffile.imwrite(
        path := tmp_path / "a.ome.tif", np.zeros((5, 6, 7), "u1"), metadata={"axes": "ZYX"} | sizes
    )
    assert microscope_metadata(path) == ("ZYX", pytest.approx((0.25, 0.25, 0.5)), "µm")


def test_dark_objects_and_a_mask_of_any_value(command):
    tifffile.imwrite("dark.tif", 255 - STACK)
    result = command("measure", "dark.tif", "--spacing", "2,1,1", "--json").json
    assert (result["polarity"], len(result["objects"])) == ("dark", 3)
    tifffile.imwrite("mask.tif", (balls(2)[1] > 0) * np.uint8(7))
    assert len(command("measure", "mask.tif", "--labels", "--json").json["objects"]) == 2
