"""Decoding: any audio file to mono 16 kHz float32, in bounded memory."""

import wave
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from cryloop_platform.errors import UserError

if TYPE_CHECKING:
    from av.container import InputContainer

RATE = 16_000
MIN_SAMPLES = 640  # 40 ms: two frames of a speech encoder
MAX_HOURS = 72
MAX_BYTES = 64 * 2**30
_ENDINGS = (
    "wav w64 flac mp3 ogg oga opus m4a aac wma 3gp 3gpp amr caf aif aiff au mp4 mov webm mkv avi"
)
SUFFIXES = frozenset(f".{ending}" for ending in _ENDINGS.split())
# Playlists and other formats that point at further files or addresses are left out on purpose.
_LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "wav,w64,flac,mp3,ogg,mov,aac,asf,amr,amrnb,amrwb,caf,aiff,au,matroska,avi",
}
_BLOCK_S = 10

Span = tuple[int, int]  # start and end, in samples at RATE
Numbered = tuple[int, np.ndarray]  # a row's number, with its wave or its vector


class UnreadableAudio(UserError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"Cannot read {path}: {reason}.")
        self.reason = reason


@dataclass(frozen=True)
class AudioInfo:
    samples: int  # at RATE, as decoded: headers of half-copied files lie
    codec: str
    sample_rate: int


@contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    import av  # here, so that commands that decode nothing start sooner

    try:
        with av.open(f"file:{path.absolute()}", options=_LOCAL_ONLY) as container:
            if not container.streams.audio:
                raise UnreadableAudio(path, "it holds no audio")
            if (container.duration or 0) > MAX_HOURS * 3600 * av.time_base:
                raise UnreadableAudio(path, f"longer than the limit of {MAX_HOURS} hours")
            yield container
    except av.FFmpegError as error:
        raise UnreadableAudio(path, f"unreadable ({error.strerror})") from error


def decode_blocks(
    container: "InputContainer", block_s: float = _BLOCK_S, skip_s: int = 0
) -> Iterator[np.ndarray]:
    """Mono blocks of an open container. `skip_s` seeks, which is exact for lossless codecs alone."""
    import av

    stream = container.streams.audio[0]
    resampler = av.AudioResampler(format="fltp", rate=RATE)
    # Phone codecs give frames of a few milliseconds; gathering them first saves most of the calls.
    gathered = av.AudioFifo()
    surplus = None if skip_s else 0
    if skip_s:
        assert stream.time_base is not None
        container.seek(int(skip_s / stream.time_base), stream=stream)

    def resampled(frame: av.AudioFrame | None) -> Iterator[np.ndarray]:
        for planar in resampler.resample(frame):
            yield planar.to_ndarray().mean(axis=0, dtype=np.float32)

    for frame in container.decode(stream):
        if surplus is None:
            surplus = round((skip_s - (frame.time or 0)) * frame.sample_rate)
        frame.pts = None
        gathered.write(frame)
        if gathered.samples >= surplus + block_s * frame.sample_rate:
            if surplus:
                gathered.read(surplus)
                surplus = 0
            yield from resampled(gathered.read())
    if surplus:
        gathered.read(surplus)
    if gathered.samples:
        yield from resampled(gathered.read())
    yield from resampled(None)


def blocks(path: Path, block_s: float = _BLOCK_S) -> Iterator[np.ndarray]:
    """The recording from its start, a few seconds at a time."""
    with _opened(path) as container:
        yield from _finite(path, decode_blocks(container, block_s))


def _finite(path: Path, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    for block in blocks:
        if not np.isfinite(block).all():
            raise UnreadableAudio(path, "it holds samples that are not numbers")
        yield block


def load(path: Path) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.float32), *blocks(path)])


def inspect(path: Path) -> AudioInfo:
    """Decodes the whole file, so that damage shows now and not in the middle of a round."""
    with _opened(path) as container:
        samples = sum(map(len, _finite(path, decode_blocks(container))))
        codec = container.streams.audio[0].codec_context
        return AudioInfo(samples, codec.name, codec.sample_rate)


def read_spans(path: Path, spans: Sequence[Span]) -> Iterator[np.ndarray]:
    """The audio of spans sorted by start, in one pass over the file."""
    with _opened(path) as container:
        codec = container.streams.audio[0].codec_context.name
        lossless = codec.startswith("pcm_") or codec == "flac"
        # Landing on a whole second, one early, keeps the resampler in the state it has in a full pass.
        skip_s = max(spans[0][0] // RATE - 1, 0) if lossless else 0
        source = decode_blocks(container, skip_s=skip_s)
        held, offset = np.zeros(0, np.float32), skip_s * RATE
        for start, end in spans:
            while offset + len(held) < end and (block := next(source, None)) is not None:
                passed = min(start - offset, len(held))
                held = np.concatenate([held[passed:], block])
                offset = offset + passed
            if offset + len(held) <= start:
                raise UnreadableAudio(path, f"it ends before {start / RATE:g} s")
            yield held[start - offset : end - offset].copy()


def write_wav(target: str | BinaryIO, samples: np.ndarray) -> None:
    """16-bit PCM with no metadata. Audio above full scale is turned down, not clipped."""
    scale = 32767 / max(1.0, float(np.abs(samples).max()))
    with wave.open(target, "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * scale).round().astype("<i2").tobytes())
