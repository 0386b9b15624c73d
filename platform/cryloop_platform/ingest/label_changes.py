"""Tells the user which labels an ingest changed, and where sources disagree."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from cryloop_platform.data.spans import regions_within
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.rows import Skipped
from cryloop_platform.io.audio import RATE, Span
from cryloop_platform.store import Store
from cryloop_platform.store.labels import Sourced, Statement, disagree
from cryloop_platform.store.records import Subject


class LabelChanges:
    """Writes to `result`, for one recording or infant at a time."""

    def __init__(self, store: Store, result: Ingested) -> None:
        self.store = store
        self.result = result
        self.classes = store.classes.names()

    def count_labels(
        self, before: Mapping[Subject, Sourced], after: Mapping[Subject, Sourced]
    ) -> None:
        """Counts the labels that are new, and lists those that changed or went."""
        self.result.labels += len(after.keys() - before.keys())
        for subject, (_, old, _) in before.items():
            if subject not in after:
                self.result.withdrawn.labels += 1
                change = f"{self._in_words(old)} withdrawn"
            elif disagree(old, new := after[subject].statement):
                self.result.changed += 1
                change = f"{self._in_words(old)} changed to {self._in_words(new)}"
            else:
                continue
            self.result.changes.append(Skipped(self._place(subject), change))

    def name_kept(
        self,
        said_before: Sequence[Sourced],
        says_now: Collection[Statement],
        counting: Mapping[Subject, Sourced],
    ) -> None:
        """Notes each label that a source gave up, and that another source keeps standing."""
        labelled = {statement.subject for statement in says_now if statement.is_label}
        for _, old, _ in said_before:
            kept = counting.get(old.subject)
            if kept and old.subject not in labelled and not disagree(old, kept.statement):
                self.result.remark(
                    self._place(old.subject),
                    f"{self._in_words(old)} still counts, because "
                    f"{self.store.sources.get(kept.source).path} gives it too",
                )

    def name_conflicts(
        self, source: int, said: Sequence[Sourced], counting: Mapping[Subject, Sourced]
    ) -> None:
        """Lists each label that does not count, where `source` is one of the two sides."""
        excluding = {e.statement.subject: e for e in reversed(said) if e.statement.excluded}
        contradicted = set()
        for entry in said:
            subject = entry.statement.subject
            if not entry.statement.is_label:
                continue
            winner = excluding.get(subject) or counting.get(subject)
            if winner is None:
                if entry.source == source:
                    contradicted.add(subject)
            elif source in (entry.source, winner.source) and disagree(
                winner.statement, entry.statement
            ):
                self.result.conflict(self._place(subject), self._conflict(entry, winner))
        for subject in sorted(contradicted):
            self.result.conflict(
                self._place(subject), "its rows or copies give it two labels, so it gets neither"
            )
        self._name_overlaps(
            source, [e for e in counting.values() if e.statement.regions is not None]
        )

    def _name_overlaps(self, source: int, reviews: Sequence[Sourced]) -> None:
        """Lists the stretches that two sources reviewed, and marked differently."""
        if len({review.source for review in reviews}) < 2:
            return
        for winner, loser in itertools.combinations(reviews, 2):
            one, other = winner.statement.subject.span, loser.statement.subject.span
            shared = max(one[0], other[0]), min(one[1], other[1])
            if shared[0] >= shared[1] or source not in (winner.source, loser.source):
                continue
            winner, loser = _within(shared, winner), _within(shared, loser)
            if disagree(winner.statement, loser.statement):
                self.result.conflict(
                    self._place(loser.statement.subject), self._conflict(loser, winner)
                )

    def _conflict(self, loser: Sourced, winner: Sourced) -> str:
        losing, winning = (self.store.sources.get(entry.source).path for entry in (loser, winner))
        return (
            f"{self._in_words(loser.statement)} in {losing} differs from "
            f"{self._in_words(winner.statement)} in {winning}, which counts; "
            "correct one of them, or see `cryloop sources withdraw`"
        )

    def _in_words(self, statement: Statement) -> str:
        if statement.regions is not None:
            return (
                "1 region" if len(statement.regions) == 1 else f"{len(statement.regions)} regions"
            )
        if statement.class_id is None:
            return repr(statement.excluded)
        return repr(self.classes[statement.class_id])

    def _place(self, subject: Subject) -> str:
        if subject.recording is None:
            return f"infant {self.store.infants.get(subject.infant).name}"
        recording = self.store.recordings.get(subject.recording)
        start, stop = subject.span
        if (start, stop) == (0, recording.samples):
            return str(recording.path)
        return f"{recording.path}, {start / RATE:g} to {stop / RATE:g} s"


def _within(span: Span, review: Sourced) -> Sourced:
    """Returns the part of a review that is about a span."""
    statement = review.statement
    subject = statement.subject._replace(start=span[0], stop=span[1])
    regions = regions_within(span, statement.regions or ())
    return review._replace(statement=statement._replace(subject=subject, regions=regions))
