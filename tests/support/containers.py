"""Sound files with the oddities that recorders and editors leave in them."""

from fractions import Fraction

import av
import numpy as np


def recorded(path, wave, rate, codec, container=None, start_s=0.0, gap=(0.0, 0.0), **options):
    """Encodes shape (channels, samples). Times begin at `start_s`, and jump by gap[1] at gap[0]."""
    path.parent.mkdir(parents=True, exist_ok=True)
    layout = "mono" if len(wave) == 1 else "stereo"
    with av.open(str(path), "w", format=container, options=options) as file:
        stream = file.add_stream(codec, rate, layout=layout, bit_rate=min(rate * 3, 96_000))
        stream.codec_context.options = {"strict": "experimental"}
        frame = av.AudioFrame.from_ndarray(np.array(wave, np.float32), "fltp", layout)
        frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
        pieces = av.AudioFifo()
        pieces.write(frame)
        packets = [
            packet for piece in pieces.read_many(1000, True) for packet in stream.encode(piece)
        ]
        for packet in packets + stream.encode():
            if packet.pts is not None:
                is_after = packet.pts * packet.time_base >= gap[0]
                shift = round((start_s + (gap[1] if is_after else 0)) / packet.time_base)
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            file.mux(packet)
    return path


def copied(source, target, keep):
    """Copies, without decoding, the packets whose time `keep` accepts."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.audio[0])
        for packet in old.demux(old.streams.audio[0]):
            if packet.pts is not None and keep(packet.pts * packet.time_base):
                packet.stream = stream
                new.mux(packet)
    return target


def hiss(seconds, rate, channels=1):
    """Noise, in which any shift shows. Shape (channels, samples)."""
    return np.random.default_rng(0).uniform(-0.3, 0.3, (channels, round(seconds * rate)))


def beep(seconds, rate, at_s):
    """Faint noise, with a loud tone for the second from `at_s`. Shape (1, samples)."""
    wave = hiss(seconds, rate) / 100
    start = round(at_s * rate)
    wave[0, start : start + rate] += 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
    return wave


def loud_span_s(wave):
    """From the first to the last loud sample of a decoded wave."""
    loud = np.flatnonzero(np.abs(wave) > 0.3)
    return loud[0] / 16_000, loud[-1] / 16_000
