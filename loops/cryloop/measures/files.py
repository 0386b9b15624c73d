"""Measures the clips or the cry units of one file, as a job that another process can do."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cryloop.measures.voice import MEASURES, measure_wave
from cryloop.serving.segment import loud_spans
from cryloop_platform.config.settings import ClipSettings
from cryloop_platform.data.windowing import clips_of_spans
from cryloop_platform.ingest.rows import Row
from cryloop_platform.io.audio import MAX_HOURS, RATE, UnreadableAudio

# Within one unit there are no units to count. Its `pause_s` is the pause that follows it.
UNIT_MEASURES = [name for name in MEASURES if name not in ("units", "unit_s", "pauses")]


class File(NamedTuple):
    """A recording, with what is said of it or of its spans."""

    path: Path
    rows: list[Row]
    is_whole: bool  # whether its rows stand for all of it, and not for chosen spans


class Method(NamedTuple):
    """How every file is measured."""

    clips: ClipSettings
    by_unit: bool
    floor_hz: float
    ceiling_hz: float

    @property
    def measures(self) -> list[str]:
        return UNIT_MEASURES if self.by_unit else list(MEASURES)


class Measured(NamedTuple):
    """What came of one file."""

    rows: list[dict[str, Any]]
    skipped: list[str]  # why the file, or a span of it, has no row
    remarks: list[str]


def measure_file(method: Method, file: File) -> Measured:
    """Returns a row for each clip or unit, in order of time."""
    result = Measured([], [], [])
    given_s = np.array([row.span_s or (0, MAX_HOURS * 3600) for row in file.rows])
    try:
        if not file.path.is_file():
            raise UnreadableAudio(file.path, "there is no such file")
        spans_s = [row.span_s for row in file.rows]
        if method.by_unit and file.is_whole:
            spans_s = [*loud_spans(file.path)]
            if not spans_s:
                result.skipped.append("no unit stands out from its background")
        clips = clips_of_spans(file.path, spans_s, method.clips, result.remarks, result.skipped)
        for (start, stop), wave in clips:
            start_s, end_s = start / RATE, stop / RATE
            said = file.rows[_best_match(given_s, start_s, end_s)]
            measures = dict(measure_wave(wave, method.floor_hz, method.ceiling_hz))
            result.rows.append(
                {"path": str(file.path), "start": start_s, "end": end_s}
                | {"infant": said.infant, "label": said.label, "split": said.split}
                | {name: measures[name] for name in method.measures}
            )
    except UnreadableAudio as error:
        return Measured([], [error.reason], [])
    if method.by_unit:
        _add_pauses(result.rows)
    return result


def _best_match(spans_s: np.ndarray, start_s: float, end_s: float) -> int:
    """Returns which of `spans_s` (spans, 2) shares most of its union with this span."""
    starts, ends = spans_s.T
    shared = np.minimum(ends, end_s) - np.maximum(starts, start_s)
    return int((shared / (np.maximum(ends, end_s) - np.minimum(starts, start_s))).argmax())


def _add_pauses(units: list[dict[str, Any]]) -> None:
    for unit, following in zip(units, [*units[1:], None], strict=False):
        unit["pause_s"] = round(max(following["start"] - unit["end"], 0), 3) if following else None
