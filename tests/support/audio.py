"""Small sound files."""

import struct

import av
import numpy as np

from cryloop_platform.io.audio import write_wav


def noise(path, seconds=1.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_wav(
        str(path),
        np.random.default_rng(list(str(path).encode())).normal(0, 0.1, round(seconds * 16_000)),
    )
    return path


def add_tag(wav):
    body = wav.read_bytes()[8:] + b"LIST\x10\0\0\0INFOINAM\x04\0\0\0cry\0"
    wav.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


def encode(path, channels, rate, codec, container=None, with_video=False):
    with av.open(str(path), "w", format=container) as file:
        layout = "mono" if len(channels) == 1 else "stereo"
        video = with_video and file.add_stream("mpeg4", 1, width=64, height=64)
        stream = file.add_stream(codec, rate, layout=layout, bit_rate=96_000)
        stream.codec_context.options = {"strict": "experimental"}
        frame = av.AudioFrame.from_ndarray(np.array(channels, np.float32), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode()])
        if video:
            file.mux([*video.encode(av.VideoFrame(64, 64, "yuv420p")), *video.encode()])
    return path


def tone(rate, seconds=1.0, hz=440):
    return 0.5 * np.sin(2 * np.pi * hz * np.arange(round(rate * seconds)) / rate)


def noise_wave(samples):
    """White noise with a small offset, the same for the same length."""
    return np.random.default_rng(samples).normal(0.02, 0.1, samples).astype(np.float32)
