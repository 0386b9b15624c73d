"""`ingest` and `embed` on a project."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.spreading import spread
from cryloop.workspace import Workspace
from cryloop_platform.annotations import Finder
from cryloop_platform.corpus import Corpus, Vectoriser, computed
from cryloop_platform.errors import UserError
from cryloop_platform.intake.infants import import_infant_table, unmatched
from cryloop_platform.intake.ingest import Ingest
from cryloop_platform.intake.sources import Row, Skipped, read_source
from cryloop_platform.intake.vocabulary import Vocabulary
from cryloop_platform.progress import track

_RAY_JOB = 128  # clips


@dataclass(frozen=True)
class Source:
    """Where recordings come from, and how to read them."""

    path: Path | None
    infant_from: str | None = None
    label_from: str | None = None
    split: str | None = None
    infants: Path | None = None
    annotations: Path | None = None
    only: Sequence[str] = ()

    def rows(self) -> tuple[list[Row], list[Skipped]]:
        if self.split not in (None, "train", "test"):
            raise UserError(f"--split is train or test, not {self.split!r}.")
        rows, skipped = read_source(self.path, self.infant_from, self.label_from) if self.path else ([], [])
        if self.split and (other := next((row for row in rows if row.split not in ("", self.split)), None)):
            raise UserError(f"{other.where} is in the {other.split} split, which --split {self.split} contradicts.")
        return [replace(row, split=self.split) for row in rows] if self.split else rows, skipped

    @property
    def name(self) -> str:
        """With its folder, since every corpus has a manifest.csv."""
        return "/".join(self.path.resolve().parts[-2:]) if self.path else ""


class Intake:
    def __init__(self, workspace: Workspace, source: Source) -> None:
        if not source.path and not source.infants:
            raise UserError("Name a manifest or a folder to ingest, or a table of infants with --infants.")
        self.store, (self.rows, self.skipped) = workspace.store, source.rows()
        self.files = len({row.path for row in self.rows})
        vocabulary = Vocabulary(workspace.store, workspace.settings.cohort, source.only)
        imported = self.store.value("SELECT count(*) FROM imported")
        self.in_table = import_infant_table(workspace.store, source.infants, vocabulary) if source.infants else None
        self.ingest = Ingest(workspace.store, workspace.settings, source.name, vocabulary, Finder(source.annotations))
        self.ingest.result.labels = self.store.value("SELECT count(*) FROM imported") - imported

    def steps(self) -> Iterator[int]:
        """Yields the number of files done, each time that more are safely in."""
        return self.ingest.run(self.rows)

    def result(self) -> dict[str, Any]:
        result = asdict(replace(self.ingest.result, skipped=self.skipped + self.ingest.result.skipped))
        return result if self.in_table is None else result | {"unmatched": unmatched(self.store, self.in_table)}


def ingest(workspace: Workspace, source: Source) -> dict[str, Any]:
    intake = Intake(workspace, source)

    def each_file() -> Iterator[int]:
        done = 0
        for reached in intake.steps():
            yield from range(done, reached)
            done = reached

    for _ in track(each_file(), "Reading files", intake.files):
        pass
    return intake.result()


def unembedded(workspace: Workspace) -> tuple[Corpus, int]:
    """The clips that the cache lacks, and how many it holds."""
    from cryloop_platform.embedding import vectoriser

    corpus = workspace.corpus()
    held = corpus.vector_cache(vectoriser(workspace.settings.encoder)).holds(corpus.keys)
    return corpus[~held], int(held.sum())


def embed(workspace: Workspace, ray: str | None = None) -> dict[str, int]:
    from cryloop_platform.embedding import vectoriser
    from cryloop_platform.hardware import resolve_precision

    with workspace.alone("embed"):
        (missing, cached), encoder = unembedded(workspace), workspace.settings.encoder
        if ray:
            # Every node works in this machine's precision, whatever its own would be.
            encoder = encoder.model_copy(update={"precision": resolve_precision(encoder.precision)})
            order, cache = (
                np.argsort(missing.clips["recording"], kind="stable"),
                missing.vector_cache(vectoriser(encoder)),
            )
            jobs = [order[at : at + _RAY_JOB] for at in range(0, len(order), _RAY_JOB)]
            done = spread(functools.partial(_embedded_rows, missing, vectoriser(encoder)), jobs, ray)
            for rows, vectors in zip(jobs, track(done, "Embedding", len(jobs)), strict=True):
                cache.add(missing.keys[rows], vectors)
        elif len(missing):
            sum(missing.fill_cache(vectoriser(encoder)))
        return {"embedded": len(missing), "cached": cached}


def _embedded_rows(corpus: Corpus, vectoriser: Vectoriser, rows: np.ndarray) -> np.ndarray:
    return computed(corpus[rows], vectoriser)
