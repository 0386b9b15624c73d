"""What people hand to `embed`, as clips: files, waveforms, or the rows of a DataFrame."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from cryloop_platform.config.settings import ClipSettings
from cryloop_platform.data.decoding import decode_files
from cryloop_platform.data.windowing import clips_of_spans, cut, numbered_clips
from cryloop_platform.errors import UserError, WrongType
from cryloop_platform.ingest.rows import Row
from cryloop_platform.ingest.sources import listed_audio
from cryloop_platform.io.audio import Numbered
from cryloop_platform.io.audio.waveforms import from_array
from cryloop_platform.io.tables.frames import MemoryTable
from cryloop_platform.system.arguments import DataFrame, Within

RATES = Within(1000, 768_000)  # in Hz; a smaller number is likely in kHz


def given_clips(sounds: Any, sample_rate: int | None) -> tuple[int, Iterator[Numbered]]:
    """Returns how many sounds there are, and their clips, each with the number of its sound."""
    if isinstance(sounds, DataFrame):
        rows, _ = listed_audio(MemoryTable(sounds))
        if len(rows) != len(sounds):  # type: ignore[arg-type]
            raise UserError("The DataFrame has an empty row. Leave it out.")
        return len(rows), decode_files(_clips_of_row, list(enumerate(rows)))
    listed = _as_list(sounds)
    files: list[tuple[int, Path]] = []
    waves: list[Numbered] = []
    for number, sound in enumerate(listed):
        if isinstance(sound, str | PathLike):
            files.append((number, _as_file(sound)))
        else:
            waves += _clips_of_waveform(number, sound, sample_rate)
    return len(listed), itertools.chain(waves, decode_files(numbered_clips, files) if files else ())


def _as_list(sounds: Any) -> list[Any]:
    if isinstance(sounds, str | PathLike) or _has_rate(sounds) or _is_one_waveform(sounds):
        return [sounds]
    if not isinstance(sounds, Iterable) or isinstance(sounds, Mapping | bytes):
        raise WrongType(f"embed takes paths or waveforms, not a {type(sounds).__name__}.")
    if not (listed := list(sounds)):
        raise UserError("There are no files to embed.")
    return listed


def _has_rate(sound: Any) -> bool:
    """Returns whether `sound` is a pair of samples and their rate, as audio libraries return it."""
    is_pair = isinstance(sound, tuple) and len(sound) == 2
    return is_pair and hasattr(sound[0], "shape") and isinstance(sound[1], numbers.Integral)


def _is_one_waveform(sounds: Any) -> bool:
    """Returns whether `sounds` is an array of (samples,) or (samples, channels)."""
    shape: tuple[int, ...] = getattr(sounds, "shape", ())
    is_numeric = getattr(getattr(sounds, "dtype", None), "kind", "f") in "fiu"  # tensors have none
    return is_numeric and (len(shape) == 1 or (len(shape) == 2 and shape[1] <= 2))


def _as_file(path: str | PathLike[str]) -> Path:
    if Path(path).is_dir():
        raise UserError(
            f'{path} is a folder. List its files, as in sorted(Path(folder).rglob("*.wav")).'
        )
    return Path(path)


def _clips_of_waveform(number: int, sound: Any, rate: int | None) -> list[Numbered]:
    if not hasattr(sound, "__len__"):
        raise WrongType(
            f"embed takes paths or waveforms, but item {number} is of type "
            f"{type(sound).__name__}. Leave out missing paths."
        )
    samples, rate = sound if _has_rate(sound) else (sound, rate)
    if rate is None or not RATES.low <= rate <= RATES.high:
        raise UserError("A waveform needs its rate in Hz, as in embed(waves, sample_rate=16000).")
    wave = from_array(samples, int(rate), f"Waveform {number}")
    return [(number, wave[start:stop]) for start, stop in cut(0, len(wave), ClipSettings())]


def _clips_of_row(numbered: tuple[int, Row]) -> Iterator[Numbered]:
    number, row = numbered
    if not row.span_s:
        yield from numbered_clips((number, row.path))
        return
    skipped: list[str] = []
    for _, wave in clips_of_spans(row.path, [row.span_s], ClipSettings(), [], skipped):
        yield number, wave
    if skipped:
        raise UserError(f"{row.where}: {skipped[0]}.")
