"""Videos with sound, uneven frame times and wide pixels, made and read by PyAV alone."""

import types
from fractions import Fraction

import av
import numpy as np

from tests.shared.support import photo


def save_clip(path, milliseconds):
    with av.open(str(path), "w") as container:
        video, sound = container.add_stream("libx264", 10), container.add_stream("aac", 48000, layout="mono")
        video.width, video.height = 128, 96
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        video.codec_context.sample_aspect_ratio = Fraction(2)
        for index, time in enumerate(milliseconds):
            pixels = np.ascontiguousarray(photo(step=2)[40:136, 60 + index % 3 :][:, :128])
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = time, video.time_base
            container.mux(video.encode(frame))
        tone = av.AudioFrame.from_ndarray(np.sin(np.arange(48000, dtype="f") / 20)[None], "fltp", "mono")
        tone.sample_rate, tone.pts = 48000, 0
        container.mux([*video.encode(None), *sound.encode(tone), *sound.encode(None)])


def describe_clip(path):
    with av.open(str(path)) as container:
        times = [frame.time for frame in container.decode(video=0)]
        video = container.streams.video[0]
        aspect = video.sample_aspect_ratio * video.width / video.height
    with av.open(str(path)) as container:
        sound = sum(frame.samples / frame.sample_rate for frame in container.decode(audio=0))
    return types.SimpleNamespace(times=times, aspect=aspect, sound=sound)
