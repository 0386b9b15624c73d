"""Decoding: any audio file to mono 16 kHz float32, in bounded memory.

A recording has one timeline, which every function here shares. It starts at the first sample
that decodes, and sound that is missing further on is silence of the same length.
"""

import wave
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import resampling, seeking, timeline
from cryloop_platform.io.audio.findings import Findings, check_completeness

if TYPE_CHECKING:
    from av.container import InputContainer

RATE = resampling.RATE
MIN_SAMPLES = 640  # 40 ms: two frames of a speech encoder
END_SLACK_S = 0.1  # decoders disagree about a compressed file's length by a frame or two
MAX_HOURS = 72
MAX_BYTES = 64 * 2**30
_ENDINGS = (
    "wav w64 flac mp3 ogg oga opus m4a aac wma 3gp 3gpp amr caf aif aiff au mp4 mov webm mkv avi"
)
SUFFIXES = frozenset(f".{ending}" for ending in _ENDINGS.split())
# Playlists and other formats that point at further files or addresses are left out on purpose.
LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "wav,w64,flac,mp3,ogg,mov,aac,asf,amr,amrnb,amrwb,caf,aiff,au,matroska,avi",
}
_TOO_LONG = f"longer than the limit of {MAX_HOURS} hours"
_BLOCK_S = 10  # long enough to make the cost of a call negligible, and under a megabyte

Span = tuple[int, int]  # start and end, in samples at RATE
Numbered = tuple[int, np.ndarray]  # a row's number, with its wave or its vector


class UnreadableAudio(UserError):
    """A file that gives no sound. `reason` says why, without the path."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


@dataclass(frozen=True)
class AudioInfo:
    """What decoding a whole file tells about it."""

    samples: int  # at RATE, as decoded: headers of half-copied files lie
    codec: str
    sample_rate: int
    remarks: tuple[str, ...] = ()  # what was damaged, missing or left out


@contextmanager
def opened(path: Path) -> Iterator["InputContainer"]:
    """A local file with a sound track. FFmpeg's errors become `UnreadableAudio`."""
    import av  # here, so that commands that decode nothing start sooner

    try:
        with av.open(f"file:{path.absolute()}", options=LOCAL_ONLY) as container:
            if not container.streams.audio:
                raise UnreadableAudio(path, "it holds no audio")
            if container.streams.audio[0].codec_context is None:
                raise UnreadableAudio(path, "its codec is unknown; convert it to WAV")
            if (container.duration or 0) > MAX_HOURS * 3600 * av.time_base:
                raise UnreadableAudio(path, _TOO_LONG)
            yield container
    except av.FFmpegError as error:
        raise UnreadableAudio(path, f"unreadable ({error.strerror})") from error


def decode_blocks(container: "InputContainer", block_s: float = _BLOCK_S) -> Iterator[np.ndarray]:
    """Mono blocks of a live stream, as they arrive. Nothing stands in for sound that is lost."""
    frames = container.decode(container.streams.audio[0])
    return resampling.mono_blocks(frames, _codec(container), block_s, Findings())


def blocks(
    path: Path, block_s: float = _BLOCK_S, findings: Findings | None = None
) -> Iterator[np.ndarray]:
    """The recording from its start, in blocks of about `block_s` seconds.

    What is wrong with the file is noted in `findings`, which is complete after the last block.
    """
    with opened(path) as container:
        for block in _whole(path, container, findings or Findings()):
            pieces = round(len(block) / RATE / block_s)
            yield from np.array_split(block, pieces) if pieces > 1 else [block]


def load(path: Path) -> np.ndarray:
    """The whole recording, with shape (samples,)."""
    return np.concatenate([np.zeros(0, np.float32), *blocks(path)])


def inspect(
    path: Path,
    on_block: Callable[[np.ndarray], object] | None = None,
    findings: Findings | None = None,
) -> AudioInfo:
    """Decodes the whole file, so that damage shows now and not in the middle of a round.

    `on_block` is called with each block of sound, for work that would need another pass.
    """
    findings = findings or Findings()
    samples = 0
    with opened(path) as container:
        for block in _whole(path, container, findings):
            samples += len(block)
            if on_block:
                on_block(block)
        codec = container.streams.audio[0].codec_context
        return AudioInfo(samples, codec.name, codec.sample_rate, tuple(findings.remarks()))


def _whole(path: Path, container: "InputContainer", findings: Findings) -> Iterator[np.ndarray]:
    samples = 0
    for block in _from_start(container, findings):
        samples += len(block)
        if samples > MAX_HOURS * 3600 * RATE:
            raise UnreadableAudio(path, _TOO_LONG)
        yield block
    if findings.bad_packets > findings.good_packets:
        raise UnreadableAudio(path, "unreadable (most of it is damaged)")
    if findings.not_numbers > samples / 2:
        raise UnreadableAudio(path, "most of its samples are not numbers")
    check_completeness(path, container, samples / RATE, findings)


def read_spans(path: Path, spans: Sequence[Span]) -> Iterator[np.ndarray]:
    """The audio of spans sorted by start, in one pass. Each equals that slice of `load`."""
    # Starting on a whole second, one early, puts the resampler in the state of a full pass.
    from_s = max(spans[0][0] // RATE - 1, 0)
    with opened(path) as container:
        if not (from_s and _may_seek(path, container)):
            yield from _cut(path, _from_start(container, Findings()), 0, spans)
            return
        if landing := seeking.seek(container, from_s):
            frames, surplus = landing
            block_s = min(spans[-1][1] // RATE + 2 - from_s, _BLOCK_S)  # less for one excerpt
            source = resampling.mono_blocks(frames, _codec(container), block_s, Findings(), surplus)
            yield from _cut(path, source, from_s * RATE, spans)
            return
    with opened(path) as container:  # the failed seek has moved the first one
        yield from _cut(path, _from_start(container, Findings()), 0, spans)


def _may_seek(path: Path, container: "InputContainer") -> bool:
    if container.format.name != "flac":
        return seeking.is_plain_pcm(container)
    with opened(path) as scratch:  # the check spoils a container's index
        return seeking.is_one_flac(scratch)


def _from_start(container: "InputContainer", findings: Findings) -> Iterator[np.ndarray]:
    frames = timeline.frames(container, findings)
    return resampling.mono_blocks(frames, _codec(container), _BLOCK_S, findings)


def _codec(container: "InputContainer") -> str:
    return container.streams.audio[0].codec_context.name


def _cut(
    path: Path, source: Iterator[np.ndarray], offset: int, spans: Sequence[Span]
) -> Iterator[np.ndarray]:
    """The spans out of blocks that begin at sample `offset`."""
    held = np.zeros(0, np.float32)
    for start, end in spans:
        while offset + len(held) < end and (block := next(source, None)) is not None:
            passed = min(start - offset, len(held))
            held = np.concatenate([held[passed:], block])
            offset += passed
        if offset + len(held) <= start:
            raise UnreadableAudio(path, f"it ends before {start / RATE:g} s")
        yield held[start - offset : end - offset].copy()


def write_wav(target: str | BinaryIO, samples: np.ndarray) -> None:
    """16-bit PCM with no metadata. Audio above full scale is turned down, not clipped."""
    scale = 32767 / max(1.0, float(np.abs(samples).max()))
    with wave.open(target, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * scale).round().astype("<i2").tobytes())
