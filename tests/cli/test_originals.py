"""No command destroys or drops what the user has."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.shared.clips import describe_clip, save_clip
from tests.shared.support import photo
from xpcv import io


def save(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        io.write(name, photo(step=8))
    return {name: Path(name).read_bytes() for name in names}


@pytest.mark.parametrize(
    ("files", "source", "output"),
    [(("p/x.png", "p/2024/x.png"), "p", "p/2024"), (("q/s.jpg", "q/s.png"), "q/s.jpg", "q")],
)
def test_a_file_among_the_inputs_is_replaced_only_on_request(command, files, source, output):
    before = save(*files)
    refused = command("edges", source, "-o", output)
    assert refused.status == 1 and "--overwrite" in refused.errors[0]
    assert before == {name: Path(name).read_bytes() for name in files}
    assert command("edges", source, "-o", output, "--overwrite").status == 0
    assert Path(files[1]).read_bytes() != before[files[1]]


def test_a_separate_output_folder_can_be_filled_again(command):
    save("p/x.png")
    assert [command("edges", "p", "-o", "out").status for _ in range(2)] == [0, 0]
    Path("out/x.png").chmod(0o444)
    assert command("edges", "p", "-o", "out", "--overwrite").status == 1


def test_a_zarr_folder_with_other_files_is_kept(command):
    save("a.png")
    assert command("edges", "a.png", "-o", "z.zarr").status == 0
    Path("z.zarr/notes.txt").write_text("mine")
    assert command("edges", "a.png", "-o", "z.zarr").status == 1
    assert Path("z.zarr/notes.txt").read_text() == "mine"


def test_linked_folders_are_followed_once(command):
    save("p/a.png", "elsewhere/b.png")
    Path("p/linked").symlink_to(Path("elsewhere").resolve())
    Path("elsewhere/back").symlink_to(Path("p").resolve())
    assert [each["input"] for each in command("edges", "p", "--json").json] == ["p/a.png", "p/linked/b.png"]


@pytest.mark.parametrize(("name", "job"), [("2024", "edges"), ("b.png", "edges"), ("b.png", "stabilize")])
def test_a_broken_link_is_named(command, name, job):
    save("p/a.png", "p/c.png")
    Path("p", name).symlink_to("unmounted")
    result = command(job, "p", "-o", "out")
    assert result.status == 1 and f"p/{name}" in result.errors[0]


def test_an_unreadable_folder_is_named(command, monkeypatch):
    save("p/a.png", "p/locked/b.png")
    listing = Path.iterdir

    def refuse(folder):  # file modes do not stop root
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied", str(folder))
        return listing(folder)

    monkeypatch.setattr(Path, "iterdir", refuse)
    result = command("edges", "p")
    assert result.status == 1 and "p/locked" in result.errors[0]


def test_icp_keeps_colours(command):
    rng = np.random.default_rng(0)
    xy = rng.uniform(-1, 1, (600, 2))
    points = np.column_stack([xy, np.sin(3 * xy[:, 0]) * np.cos(2 * xy[:, 1] + 1) / 2])
    colors = rng.integers(0, 256, (600, 3), np.uint8)
    io.write_points("s.ply", points + 0.03, colors=colors)
    io.write_points("t.ply", points)
    assert command("icp", "s.ply", "t.ply", "-o", "m.csv").status == 0
    moved = np.genfromtxt("m.csv", delimiter=",", names=True)
    assert np.array_equal(np.column_stack([moved[name] for name in ("red", "green", "blue")]), colors)
    np.testing.assert_allclose(moved["z"], points[:, 2], atol=1e-3)


def test_stabilize_keeps_sound_times_and_shape(command):
    save_clip("a.mp4", [0, 50, 250, 300, 500, 550, 750])
    assert command("stabilize", "a.mp4", "-o", "b.mp4").status == 0
    assert describe_clip("b.mp4") == describe_clip("a.mp4")


@pytest.mark.parametrize("kind", ["ones", "deep", "palette"])
def test_saved_masks_and_labels_give_a_row_for_each_object(command, kind):
    labels = np.zeros((20, 30), np.uint8)
    labels[2:8, 2:8], labels[10:15, 20:25] = 1, 1 + (kind == "palette")
    image = Image.fromarray(labels.astype(np.uint16) * 65535 if kind == "deep" else labels)
    if kind == "palette":
        image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    image.save("a.png")
    assert command("measure", "a.png", "--labels", "-o", "a.csv").status == 0
    assert np.genfromtxt("a.csv", delimiter=",", names=True)["area"].tolist() == [36, 25]
