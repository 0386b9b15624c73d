"""A user's file of vectors, matched to the rows of a source."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cryloop_platform.config.settings import ClipSettings
from cryloop_platform.data.windowing import cut, cut_given, span_in_samples
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.rows import Row, Skipped
from cryloop_platform.ingest.sources import is_manifest
from cryloop_platform.io.audio import Span
from cryloop_platform.io.tables.frames import Table

_HOW_TO_SAVE = "Save one with np.save(FILE, X), or with np.savez(FILE, embeddings=X, path=paths)."
_LARGEST = 1e15  # of a value, so that sums of squares fit in float32

Subject = tuple[str, tuple[float, ...] | None]  # a file, and a span of it in seconds


class RowVectors:
    """One vector for each row of some sources. A mismatch of any kind is a `UserError`.

    Args:
        given: A matrix, or its .npy file, in the order of the rows; or an .npz file with the arrays
            `embeddings` and `path`, and for spans `start` and `end`, in any order.
        rows: What the sources list.
        sources: The manifests or folders.

    Attributes:
        matrix: (rows, width), float32.
        remarks: Says so if the file holds vectors that no row needs.
    """

    def __init__(self, given: Any, rows: Sequence[Row], sources: Sequence[Table]) -> None:
        self.file = Path(given) if isinstance(given, str | os.PathLike) else None
        self.name = str(self.file or "embeddings")
        self.remarks: list[Skipped] = []
        self.rows = rows
        arrays = _read(self.file) if self.file else {"embeddings": given}
        matrix = self._as_matrix(arrays["embeddings"])
        if "path" in arrays:
            matrix = matrix[self._by_path(arrays, len(matrix), sources)]
        elif not all(map(is_manifest, sources)):
            raise UserError(
                f"Only a manifest has an order that the rows of {self.name} could follow. "
                "Name one, or save the paths too: np.savez(FILE, embeddings=X, path=paths)."
            )
        elif len(matrix) != len(rows):
            raise UserError(
                f"{self.name} has {len(matrix)} vectors, and the manifest has {len(rows)} rows. "
                "Give one for each row, in the same order."
            )
        if len(bad := np.flatnonzero(~(np.abs(matrix) < _LARGEST).all(1))):
            raise UserError(
                f"{self.name}: the vector for {rows[bad[0]].where} holds NaN, infinity or a value "
                f"over {_LARGEST:g}. {len(bad)} of the {len(rows)} vectors do."
            )
        self.matrix = matrix
        self.by_file: dict[Path, list[int]] = defaultdict(list)
        self._index()

    def _as_matrix(self, values: Any) -> np.ndarray:
        try:
            matrix = np.asarray(values)
        except (ValueError, TypeError, RuntimeError) as error:
            raise UserError(f"{self.name} is no matrix: {error}") from error
        if matrix.dtype.kind not in "fiub" or matrix.ndim != 2 or not matrix.size:
            raise UserError(
                f"{self.name} must hold numbers in the shape (rows, width), not {matrix.dtype} in "
                f"{matrix.shape}. Pool any frames over time first."
            )
        with np.errstate(over="ignore"):
            return matrix.astype(np.float32, copy=False)

    def _by_path(self, arrays: dict[str, Any], count: int, sources: Sequence[Table]) -> list[int]:
        """Returns, for each row, the place of the vector that bears its path and span."""
        names = ["path", "start", "end"] if {"start", "end"} & arrays.keys() else ["path"]
        for name in names:
            kinds = "U" if name == "path" else "fiu"
            column = arrays.get(name, np.zeros(0))
            if column.shape != (count,) or column.dtype.kind not in kinds:
                what = "texts" if name == "path" else "numbers of seconds"
                raise UserError(f"{self.name} has {count} vectors, so {name} needs {count} {what}.")
        listed = list(zip(*(arrays[name].tolist() for name in names), strict=True))
        wanted = [_subject(row.path, row.span_s or ()) for row in self.rows]
        assert self.file
        on_disk = [source for source in sources if isinstance(source, Path)]
        folders = [*(s if s.is_dir() else s.parent for s in on_disk), self.file.parent, Path()]
        readings = [
            {_subject(folder / path, span): at for at, (path, *span) in enumerate(listed)}
            for folder in folders
        ]
        places = max(readings, key=lambda found: sum(subject in found for subject in wanted))
        if len(places) < count:
            raise UserError(f"{self.name} names a path twice. For spans, add start and end.")
        if lacking := [
            row for row, own in zip(self.rows, wanted, strict=True) if own not in places
        ]:
            raise UserError(
                f"{self.name} has no vector for {len(lacking)} of the {len(wanted)} rows, such as "
                f"{lacking[0].path}{' with its start and end' if lacking[0].span_s else ''}. "
                f"Its own first path is {listed[0][0]}."
            )
        if unused := count - len(set(wanted)):
            self.remarks.append(Skipped(self.name, f"{unused} of its vectors match no row"))
        return [places[subject] for subject in wanted]

    def _index(self) -> None:
        """Lists each file's rows, and refuses two vectors for one span."""
        firsts: dict[Subject, int] = {}
        for at, row in enumerate(self.rows):
            first = firsts.setdefault((str(row.path), row.span_s), at)
            if first == at:
                self.by_file[row.path].append(at)
            elif not np.allclose(self.matrix[first], self.matrix[at], 1e-3, 1e-5):
                raise UserError(
                    f"{row.where} and {self.rows[first].where} are the same audio, and their "
                    f"vectors in {self.name} differ. Is it in the manifest's order?"
                )

    def of_clips(self, path: Path, samples: int, settings: ClipSettings) -> dict[Span, int]:
        """Returns the row of `matrix` for each clip that a file of this length is cut into.

        The windows of a long row share its vector, but for those that have a row of their own.
        """
        whole: dict[Span, int] = {}
        windows: dict[Span, int] = {}
        for at in self.by_file[path]:
            span_s = self.rows[at].span_s
            with suppress(UserError):  # a span past the file's end, which is reported as skipped
                span = span_in_samples(span_s, samples) if span_s else (0, samples)
                whole[span] = at
                parts = cut_given(span, settings) if span_s else cut(*span, settings)
                windows |= dict.fromkeys(parts, at)
        return windows | whole


def _subject(path: Path, span_s: Sequence[float]) -> Subject:
    is_whole = not span_s or np.isnan(span_s).all()
    return os.path.realpath(path), None if is_whole else tuple(round(s, 3) for s in span_s)


def _read(file: Path) -> dict[str, np.ndarray]:
    """Returns the arrays of a NumPy file, with its one matrix under the name "embeddings"."""
    if not file.is_file():
        raise UserError(f"There is no file {file}.")
    try:
        with file.open("rb") as opened:
            loaded = np.load(opened, allow_pickle=False)
            arrays = {"embeddings": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        if "Object arrays" in str(error):
            raise UserError(
                f"{file} holds Python objects, which could run code when read. "
                "Save vectors as np.stack(vectors), and paths as a list of str."
            ) from error
        raise UserError(f"{file} is no whole NumPy file. {_HOW_TO_SAVE}") from error
    if "embeddings" not in arrays and len(arrays) == 1:
        return {"embeddings": arrays.popitem()[1]}
    # Paths under another name must not be passed over, or the order alone would decide.
    if "embeddings" not in arrays or (len(arrays) > 1 and "path" not in arrays):
        raise UserError(f"{file} holds {', '.join(arrays) or 'no array'}. {_HOW_TO_SAVE}")
    return arrays
