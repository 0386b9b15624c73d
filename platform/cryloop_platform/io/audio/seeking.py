"""Starting in the middle of a file, where that gives the very samples of a full pass."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from cryloop_platform.io.audio import timeline
from cryloop_platform.io.audio.findings import Findings

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

# Where a FLAC's times are looked up, as shares of its size. They are uneven, so that parts of
# equal length cannot hide between them.
_PROBES = (0.1, 0.27, 0.46, 0.58, 0.8)
_TAIL_BYTES = 2**16  # a few of the largest frames


class Landing(NamedTuple):
    """Frames from a little before the time that was asked for."""

    frames: Iterator["AudioFrame"]
    surplus: int  # samples before that time, at the frames' own rate


def is_plain_pcm(container: "InputContainer") -> bool:
    """Whether a file is bare samples, so that a time is a place in it."""
    is_pcm = container.streams.audio[0].codec_context.name.startswith("pcm_")
    return is_pcm and container.format.name in timeline.UNTIMED_FORMATS


def is_one_flac(container: "InputContainer") -> bool:
    """Whether a FLAC numbers its samples once through. Joined ones start again in each part."""
    import av

    try:
        return _times_only_rise(container)
    except av.FFmpegError:
        return False


def seek(container: "InputContainer", second: int) -> Landing | None:
    """Moves a seekable container to a second of its timeline. None if that cannot be exact."""
    import av

    stream = container.streams.audio[0]
    assert stream.time_base is not None
    target = (stream.start_time or 0) + int(second / stream.time_base)
    try:
        container.seek(target, stream=stream)
        frames = timeline.frames(container, Findings())
        first = next(frames, None)
    except av.FFmpegError:
        return None
    if first is None or first.pts is None or first.pts > target:
        return None
    surplus = round((target - first.pts) * stream.time_base * first.sample_rate)
    return Landing(itertools.chain([first], frames), surplus)


def _times_only_rise(container: "InputContainer") -> bool:
    stream = container.streams.audio[0]
    size = container.size or 0
    times = []
    for share in _PROBES:
        container.seek(int(share * size), unsupported_byte_offset=True)
        # The first packet is the rest of a frame, and has no time.
        times.append(next((pts for packet in container.demux(stream) if (pts := packet.pts)), 0))
    container.seek(max(size - _TAIL_BYTES, 0), unsupported_byte_offset=True)
    tail = [packet for packet in container.demux(stream) if packet.pts is not None]
    if not tail:
        return False
    end = (tail[-1].pts or 0) + (tail[-1].duration or 0)
    return [*times, end] == sorted([*times, end]) and stream.duration in (end, None)
