"""Frames of any rate and layout, as mono blocks at 16 kHz."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from cryloop_platform.io.audio.findings import Findings

if TYPE_CHECKING:
    from av import AudioFrame

RATE = 16_000
# Their header fixes rate and layout, and their frames are so many that checking each one costs.
_FIXED_FORMAT_CODECS = ("pcm_", "adpcm_", "amr")
# Unrelated channels keep half of their energy in the mix. Under this share, they are opposed.
_CANCELLED = 0.05
_AUDIBLE = 1e-8  # mean square, -80 dB: below it, opposed channels are rounding noise


def mono_blocks(
    frames: Iterable["AudioFrame"], codec: str, block_s: float, findings: Findings, surplus: int = 0
) -> Iterator[np.ndarray]:
    """Blocks of about `block_s` seconds, each with shape (samples,).

    The first `surplus` samples, counted at the frames' own rate, are dropped.
    """
    # Files that were joined may change their rate or layout, and each part needs its resampler.
    parts = (part for _, part in itertools.groupby(frames, _format_of))
    for part in [frames] if codec.startswith(_FIXED_FORMAT_CODECS) else parts:
        resampled = _finite(_resampled(part, block_s, surplus), findings)
        yield from _mixed(resampled, round(min(block_s, 1) * RATE), findings)
        surplus = 0


def _format_of(frame: "AudioFrame") -> tuple[int, int, str]:
    return frame.sample_rate, frame.layout.nb_channels, frame.format.name


def _resampled(
    frames: Iterable["AudioFrame"], block_s: float, surplus: int
) -> Iterator[np.ndarray]:
    """Blocks at RATE, each with shape (channels, samples)."""
    import av

    resampler = av.AudioResampler(format="fltp", rate=RATE)
    # Phone codecs give frames of a few milliseconds. Gathering them saves most of the calls.
    gathered = av.AudioFifo()

    def drained(surplus: int) -> list["AudioFrame"]:
        if surplus:
            gathered.read(surplus, partial=True)
        return resampler.resample(gathered.read()) if gathered.samples else []

    write, wanted = gathered.write, 0
    for frame in frames:
        frame.pts = None
        write(frame)
        wanted = wanted or round(block_s * frame.sample_rate)
        if gathered.samples - surplus >= wanted:
            yield from (planar.to_ndarray() for planar in drained(surplus))
            surplus = 0
    yield from (planar.to_ndarray() for planar in drained(surplus) + resampler.resample(None))


def _finite(blocks: Iterable[np.ndarray], findings: Findings) -> Iterator[np.ndarray]:
    for block in blocks:
        is_finite = np.isfinite(block)
        if is_finite.all():
            yield block
        else:
            findings.not_numbers += int((~is_finite).any(axis=0).sum())
            yield np.where(is_finite, block, np.float32(0))


def _mixed(blocks: Iterable[np.ndarray], cell: int, findings: Findings) -> Iterator[np.ndarray]:
    """The mean of the channels. Stereo is mixed on a fixed grid of `cell` samples."""
    held = np.zeros((2, 0), np.float32)
    for block in blocks:
        if len(block) == 1:
            yield block[0]
        elif len(block) > 2:
            yield block.mean(axis=0, dtype=np.float32)
        else:
            held = np.concatenate([held, block], axis=1) if held.size else block
            if whole := held.shape[1] // cell * cell:
                yield _mixed_stereo(held[:, :whole].reshape(2, -1, cell), findings)
                held = held[:, whole:]
    if held.size:
        yield _mixed_stereo(held[:, np.newaxis], findings)


def _mixed_stereo(cells: np.ndarray, findings: Findings) -> np.ndarray:
    """Mixes shape (2, cells, samples), with the right channel inverted where it would cancel.

    Each cell is judged by itself, so the result does not depend on where reading began.
    """
    left, right = cells
    mix = (left + right) * np.float32(0.5)
    energy = np.einsum("kcs,kcs->c", cells, cells) / 2
    is_opposed = np.einsum("cs,cs->c", mix, mix) < _CANCELLED * energy
    is_opposed &= energy > _AUDIBLE * mix.shape[1]
    if is_opposed.any():
        mix[is_opposed] = (left[is_opposed] - right[is_opposed]) * np.float32(0.5)
        findings.opposed_s += int(is_opposed.sum()) * mix.shape[1] / RATE
    return mix.reshape(-1)
