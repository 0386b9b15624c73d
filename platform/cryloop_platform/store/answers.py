"""What annotators said."""

from collections.abc import Sequence
from dataclasses import replace

from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Answer, dump_regions, load_regions
from cryloop_platform.store.timelines import excerpt_moves


class Answers:
    """An edit appends a revision. A deletion in Label Studio is flagged and retracts nothing."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Answer]:
        """Returns every revision of every answer, oldest first."""
        rows = self._db.rows(
            """SELECT task, origin, annotator, verdict, class, regions, was_proposed,
                editor, seconds, answered_at
            FROM answers ORDER BY id"""
        )
        return [
            Answer(task, origin, who, verdict, class_id, load_regions(spans), bool(proposed), *rest)
            for task, origin, who, verdict, class_id, spans, proposed, *rest in rows
        ]

    def last_id(self) -> int:
        """Returns the newest revision's id, which grows with each one added, or 0."""
        return self._db.value("SELECT coalesce(max(id), 0) FROM answers")

    def in_adjudication(self) -> list[tuple[int, str, str]]:
        """Returns the id, task key and editor of each revision on an adjudication task."""
        return self._db.rows(
            """SELECT answers.id, task, editor FROM answers JOIN tasks ON key = task
            WHERE purpose = 'adjudication'"""
        )

    def count_deleted(self) -> int:
        """Returns how many answers have been deleted in Label Studio."""
        return self._db.value("SELECT count(*) FROM deletions")

    def record(self, present: Sequence[Answer]) -> int:
        """Takes all that annotators now show, and returns how many answers are new or edited.

        Those are appended, and stored answers that `present` lacks are flagged as deleted.
        """
        with self._db.transaction():
            moves = excerpt_moves(self._db)
            present = [
                replace(answer, regions=moves[answer.task].regions(answer.regions))
                if answer.task in moves
                else answer
                for answer in present
            ]
            latest = {(answer.task, answer.origin): answer for answer in self.all()}
            new = [
                answer
                for answer in present
                if _is_revised(latest.get((answer.task, answer.origin)), answer)
            ]
            self._append(new)
            gone = latest.keys() - {(answer.task, answer.origin) for answer in present}
            self._db.run_many("INSERT OR IGNORE INTO deletions VALUES (?, ?)", gone)
        return len(new)

    def _append(self, answers: Sequence[Answer]) -> None:
        # Selecting from tasks drops the answers about an infant who was forgotten meanwhile.
        self._db.run_many(
            """INSERT INTO answers (task, origin, annotator, editor, verdict, class, regions,
                was_proposed, seconds, answered_at)
            SELECT key, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM tasks WHERE key = ?""",
            [
                (
                    answer.origin,
                    answer.annotator,
                    answer.editor or answer.annotator,
                    answer.verdict,
                    answer.class_id,
                    dump_regions(answer.regions),
                    answer.was_proposed,
                    answer.seconds,
                    answer.answered_at,
                    answer.task,
                )
                for answer in answers
            ],
        )


def _is_revised(stored: Answer | None, present: Answer) -> bool:
    # Someone who saves a colleague's answer as it stands has given an answer too.
    return (
        stored is None
        or stored != present
        or stored.editor != (present.editor or present.annotator)
    )
