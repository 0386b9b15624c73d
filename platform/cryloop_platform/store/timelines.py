"""Moving what format 1 stored onto a recording's present timeline."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Recording, Region, dump_regions, load_regions

Span = tuple[int, int]


@dataclass(frozen=True)
class Move:
    """From times as they were counted to the present timeline: a shift, then gaps let in."""

    shift: int = 0
    gaps: Sequence[Span] = ()  # in order, on the present timeline

    def span(self, start: int, stop: int) -> Span:
        """Returns the span that holds the same sound. A gap at either end stays outside."""
        start, stop = max(start + self.shift, 0), max(stop + self.shift, 1)
        for gap_start, gap_stop in self.gaps:
            if start >= gap_start:
                start += gap_stop - gap_start
            if stop > gap_start:
                stop += gap_stop - gap_start
        return start, stop

    def regions(self, regions: Sequence[Region] | None) -> tuple[Region, ...] | None:
        """Returns the regions that hold the same sounds."""
        if regions is None:
            return None
        return tuple(Region(*self.span(start, stop), class_id) for start, stop, class_id in regions)


class Timelines:
    """The recordings that came from format 1, until each has been checked."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def unchecked(self) -> list[int]:
        """Returns the ids of the recordings that wait for their check."""
        return self._db.column("SELECT recording FROM unchecked_timelines")

    def mark_checked(self, recordings: Sequence[int]) -> None:
        """Notes that these recordings' labels are on the present timeline."""
        self._db.run_many(
            "DELETE FROM unchecked_timelines WHERE recording = ?", [(id,) for id in recordings]
        )

    def move(
        self, recording: Recording, samples: int, whole: Move, of_excerpt: Callable[[Span], Move]
    ) -> None:
        """Moves a recording's statements, tasks and answers, and marks it checked.

        Args:
            recording: as it is stored.
            samples: its present length.
            whole: the move for times in the whole decode, which is what statements were laid on.
            of_excerpt: the move for the excerpt in which annotators heard a task's span.
        """
        with self._db.transaction():
            ((last_task, last_statement),) = self._db.rows(
                "SELECT last_task, last_statement FROM unchecked_timelines WHERE recording = ?",
                recording.id,
            )
            self._move_statements(recording, samples, whole, last_statement)
            tasks = self._db.rows(
                "SELECT key, start, stop, proposal FROM tasks WHERE recording = ? AND id <= ?",
                recording.hash,
                last_task,
            )
            with self._answers_unlocked():
                for key, start, stop, proposal in tasks:
                    move = of_excerpt((start, stop))
                    is_whole = (start, stop) == (0, recording.samples)
                    span = (0, samples) if is_whole else move.span(start, stop)
                    self._move_task(key, span, proposal, move)
            self._db.run("UPDATE recordings SET samples = ? WHERE id = ?", samples, recording.id)
            self.mark_checked([recording.id])

    def _move_statements(self, recording: Recording, samples: int, move: Move, last: int) -> None:
        query = "SELECT id, start, stop, regions, id <= ? FROM imported WHERE recording = ?"
        for number, start, stop, regions, is_old in self._db.rows(query, last, recording.hash):
            if is_old:
                regions = dump_regions(move.regions(load_regions(regions)))
            if (start, stop) == (0, recording.samples):
                stop = samples
            elif is_old:
                start, stop = move.span(start, stop)
            self._db.run(
                "UPDATE imported SET start = ?, stop = ?, regions = ? WHERE id = ?",
                *(start, stop, regions, number),
            )

    def _move_task(self, key: str, span: Span, proposal: str | None, move: Move) -> None:
        start, stop = span
        self._db.run(
            "UPDATE tasks SET start = ?, stop = ?, proposal = ? WHERE key = ?",
            *(start, stop, dump_regions(move.regions(load_regions(proposal))), key),
        )
        self._db.run_many(
            "INSERT INTO excerpt_gaps VALUES (?, ?, ?)",
            [(key, *gap) for gap in move.gaps if start < gap[0] < stop],
        )
        query = "SELECT id, regions FROM answers WHERE task = ? AND regions IS NOT NULL"
        for number, regions in self._db.rows(query, key):
            moved = dump_regions(move.regions(load_regions(regions)))
            self._db.run("UPDATE answers SET regions = ? WHERE id = ?", moved, number)

    @contextmanager
    def _answers_unlocked(self) -> Iterator[None]:
        """Lifts the ban on changing answers, inside a transaction: they say what they said."""
        trigger = self._db.value("SELECT sql FROM sqlite_master WHERE name = 'answers_are_kept'")
        self._db.run("DROP TRIGGER answers_are_kept")
        yield
        self._db.run(trigger)


def excerpt_moves(db: Database) -> dict[str, Move]:
    """Returns, by task, the move for regions that are drawn on an excerpt that lacks its gaps."""
    gaps: dict[str, list[Span]] = {}
    for task, start, stop in db.rows("SELECT task, start, stop FROM excerpt_gaps ORDER BY start"):
        gaps.setdefault(task, []).append((start, stop))
    return {task: Move(gaps=own) for task, own in gaps.items()}
