import numpy as np
import pytest
from PIL import Image

from tests.shared.clips import describe_clip, save_clip
from tests.shared.support import photo
from xpcv import io


@pytest.mark.parametrize(
    "content", [b"", b"PIEH", b"PIEH\xff\xff\xff\x7f\xff\xff\xff\x7f", b"some other kind of file"]
)
@pytest.mark.parametrize(("name", "read"), [("bad.flo", io.read_flow), ("bad.mp4", io.read_frames)])
def test_damaged_files_are_named(tmp_path, content, name, read):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=name):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("suffix", "width"), [(".mp4", 64), (".mp4", 63), (".webm", 64), (".avi", 64), (".mkv", 64)]
)
def test_video_keeps_its_frames_size_and_rate(tmp_path, suffix, width):
    frames = [photo(step=2)[40:88, x : x + width] for x in range(60, 80, 4)]
    io.write_frames(tmp_path / f"a{suffix}", iter(frames), fps=30000 / 1001)
    clip = io.read_frames(tmp_path / f"a{suffix}")
    assert clip.fps == pytest.approx(29.97, abs=0.01) and len(list(clip)) == 5
    assert np.abs(np.stack(list(clip)) - np.stack(frames).astype(int)).mean() < 5


def test_a_phone_video_comes_upright(tmp_path):
    frame = np.zeros((32, 64), np.uint8)
    frame[:16, :16] = 255
    io.write_frames(tmp_path / "a.mp4", [frame])
    content = (tmp_path / "a.mp4").read_bytes()
    at = content.index(b"tkhd") + 44  # the track's matrix, set to a quarter turn clockwise
    turn = np.array([0, 65536, 0, -65536, 0], ">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(content[:at] + turn + content[at + len(turn) :])
    (upright,) = io.read_frames(tmp_path / "a.mp4")
    assert upright.shape == (64, 32, 3) and upright[4, -4].min() > 240


def test_folders_are_exact_in_numeric_order_and_never_mixed(tmp_path):
    frames = np.arange(12, dtype=np.uint16)[:, None, None] * np.full((6, 7), 1000, np.uint16)
    io.write_frames(tmp_path / "clip", frames, names=[f"f{i}.png" for i in range(12)])
    (tmp_path / "clip" / "._f1.png").write_text("left by a file manager")
    np.testing.assert_array_equal(list(io.read_frames(tmp_path / "clip")), frames, strict=True)
    with pytest.raises(ValueError, match="new or empty"):
        io.write_frames(tmp_path / "clip", frames[:2])


def test_jpeg_frames_share_one_range(tmp_path):
    frames, names = [np.full((8, 8), level, np.uint16) for level in (51400, 2570)], ["a.jpg", "b.jpg"]
    io.write_frames(tmp_path / "clip", frames, names=names)
    assert [frame.mean() for frame in io.read_frames(tmp_path / "clip")] == [200, 10]
    with pytest.raises(ValueError, match="value_range"):
        io.write_frames(tmp_path / "dim", [frame // 16 for frame in frames], names=names)
    assert not (tmp_path / "dim").exists()


@pytest.mark.parametrize("name", ["clip", "clip.mp4"])
def test_a_failure_midway_leaves_nothing(tmp_path, name):
    with pytest.raises(ValueError, match="frame 1"):
        io.write_frames(tmp_path / name, [np.ones((16, 16)), np.ones((16, 18))])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".webm"])
def test_a_video_that_was_cut_short_is_refused(tmp_path, suffix):
    pytest.importorskip("av")
    path = tmp_path / f"clip{suffix}"
    io.write_frames(path, np.random.default_rng(0).integers(0, 255, (40, 48, 64), np.uint8), fps=25)
    assert len(list(io.read_frames(path))) == 40
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=r"clip\.\w+: it is cut short, after 0\.\d of 1\.6 seconds"):
        list(io.read_frames(path))


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".mov"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, suffix):
    av = pytest.importorskip("av")
    with av.open(str(tmp_path / f"clip{suffix}"), "w") as container:
        video, audio = container.add_stream("mpeg4", 25), container.add_stream("pcm_s16le", 8000)
        video.width = video.height = 32
        for index in (0, 1, 2, 20, 21):  # a camera that dropped frames
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
            frame.pts = index
            container.mux(video.encode(frame))
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 48000), np.int16), "s16", "stereo")
        sound.rate, sound.pts = 8000, 0
        container.mux(video.encode() + audio.encode(sound) + audio.encode())
    assert len(list(io.read_frames(tmp_path / f"clip{suffix}"))) == 5


def test_a_mirrored_video_comes_as_players_show_it(tmp_path):
    frame = np.zeros((32, 64), np.uint8)
    frame[:16, :16] = 255
    io.write_frames(tmp_path / "a.mp4", [frame])
    content = (tmp_path / "a.mp4").read_bytes()
    at, mirror = content.index(b"tkhd") + 44, np.array([-65536, 0, 0, 0, 65536], ">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(content[:at] + mirror + content[at + len(mirror) :])
    (shown,) = io.read_frames(tmp_path / "a.mp4")
    np.testing.assert_allclose(shown[..., 0], frame[:, ::-1], atol=20)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_an_animation_is_frames_and_no_image(tmp_path, suffix):
    path, frames = tmp_path / f"a{suffix}", [photo()[:32, x : x + 32, 0] for x in range(0, 80, 20)]
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, duration=100, lossless=True)
    with pytest.raises(ValueError, match="read_frames"):
        io.read(path)
    assert np.array_equal([np.atleast_3d(frame)[..., 0] for frame in io.read_frames(path)], frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match=path.name):
        list(io.read_frames(path))


def test_a_transport_stream_that_was_cut_short_is_refused(tmp_path):
    save_clip(tmp_path / "a.ts", range(0, 1000, 100))
    assert len(list(io.read_frames(tmp_path / "a.ts"))) == 10
    (tmp_path / "a.ts").write_bytes((tmp_path / "a.ts").read_bytes()[:-1000])
    with pytest.raises(ValueError, match=r"a\.ts"):
        list(io.read_frames(tmp_path / "a.ts"))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_a_clip_like_another_keeps_its_sound_times_and_shape(tmp_path, suffix):
    save_clip(tmp_path / "a.mp4", [0, 50, 250, 300, 500, 550, 750])
    clip = io.read_frames(tmp_path / "a.mp4")
    io.write_frames(tmp_path / f"b{suffix}", clip, like=clip)
    before, after = describe_clip(tmp_path / "a.mp4"), describe_clip(tmp_path / f"b{suffix}")
    np.testing.assert_allclose(after.times, before.times, atol=0.025)  # a sound codec's delay shifts them all
    np.testing.assert_allclose(np.diff(after.times), np.diff(before.times), atol=1e-3)
    assert after.aspect == pytest.approx(8 / 3) and after.sound == pytest.approx(before.sound, abs=0.05)


def test_clips_keep_their_depth_alpha_and_orientation(tmp_path):
    import av
    import imagecodecs

    deep = np.full((3, 6, 7), 1000, np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.apng_encode(deep, photometric="minisblack"))
    assert np.array_equal(list(io.read_frames(tmp_path / "a.png")), deep)
    (exif := Image.Exif())[274] = 6
    first, second = (Image.new("RGB", (8, 4), color) for color in ("red", "blue"))
    first.save(tmp_path / "a.webp", exif=exif, save_all=True, append_images=[second])
    assert [frame.shape for frame in io.read_frames(tmp_path / "a.webp")] == [(8, 4, 3)] * 2
    clear = np.full((4, 8, 4), (0, 0, 255, 0), np.uint8)
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("png", 25, width=8, height=4, pix_fmt="rgba")
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(clear, "rgba")), *stream.encode(None)])
    assert np.array_equal(list(io.read_frames(tmp_path / "a.mov")), [clear])
