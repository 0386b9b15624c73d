"""What sources say, and the labels that follow. Those that follow from answers are never stored."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from cryloop_platform.store.database import Database
from cryloop_platform.store.records import Label, Region, Subject, dump_regions, load_regions

GOLD = "gold"  # the source of an imported label that is also asked as a gold task

# What statements are filed under: a recording's hash, or an infant's id.
Topic = str | int


class Statement(NamedTuple):
    """One thing that a source says about a span of a recording, or about an infant."""

    subject: Subject
    # The clips that it asks for: the whole recording's windows, this very span, or none.
    clips: Literal["windows", "span"] | None = None
    class_id: int | None = None
    regions: tuple[Region, ...] | None = None
    excluded: str | None = None  # the label that leaves the subject out of the study
    metadata: str = "{}"  # the row's other columns, as JSON
    annotation: str | None = None  # the annotation file that it was read from, as `stamp|path`

    @property
    def is_label(self) -> bool:
        """Whether it gives a class or regions."""
        return self.class_id is not None or self.regions is not None


class Sourced(NamedTuple):
    """A statement with the id of the source that makes it."""

    source: int
    statement: Statement
    id: int = 0  # given by the store


def prevailing(said: Iterable[Sourced]) -> dict[Subject, Sourced]:
    """Returns the label that counts for each subject, from statements in their sources' order.

    The first source that labels a subject decides. If it gives two labels, neither counts.
    """
    first: dict[Subject, Sourced] = {}
    contradicted = set()
    for entry in said:
        statement = entry.statement
        if statement.is_label:
            earlier = first.setdefault(statement.subject, entry)
            if earlier.source == entry.source and disagree(earlier.statement, statement):
                contradicted.add(statement.subject)
    for subject in contradicted:
        del first[subject]
    return first


def disagree(one: Statement, other: Statement) -> bool:
    """Returns whether two statements give different classes or regions."""
    return one.class_id != other.class_id or one.regions != other.regions


class Labels:
    """The statements of all sources. A withdrawn one stays as history and counts for nothing."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def current(self) -> dict[Subject, Label]:
        """Returns the imported label that counts for each subject. Gold labels overrule others."""
        said = self._select("(class IS NOT NULL OR regions IS NOT NULL)")
        names = dict(self._db.rows("SELECT id, iif(kind = 'gold', ?, path) FROM sources", GOLD))
        return {
            subject: Label(subject, statement.class_id, statement.regions, names.get(source, ""))
            for subject, (source, statement, _) in prevailing(said).items()
        }

    def about(self, topic: Topic) -> list[Sourced]:
        """Returns what stands about a recording or about an infant, in its sources' order."""
        return self._select(_filed_under(topic), topic)

    def of_source(self, source: int) -> list[Statement]:
        """Returns all that a source now says."""
        return [entry.statement for entry in self._select("source = ?", source)]

    def topics_of(self, source: int) -> list[Topic]:
        """Returns the recordings and infants about which a source now says anything."""
        return self._db.column(
            """SELECT DISTINCT coalesce(recording, infant) FROM imported
            WHERE source = ? AND NOT is_withdrawn""",
            source,
        )

    def against_diagnoses(self) -> list[tuple[int, int, int]]:
        """Returns the infants whose span has another class than they have.

        Each comes as (infant, source of the diagnosis, source of the span's label).
        """
        return self._db.rows(
            """SELECT DISTINCT diagnosis.infant, diagnosis.source, span.source
            FROM imported span JOIN imported diagnosis
                ON diagnosis.recording IS NULL AND diagnosis.infant = span.infant
            WHERE span.recording IS NOT NULL AND span.class != diagnosis.class
                AND NOT span.is_withdrawn AND NOT diagnosis.is_withdrawn"""
        )

    def add(self, source: int, statements: Iterable[Statement]) -> None:
        """Appends statements, but none about an infant who was forgotten meanwhile."""
        self._db.run_many(
            """INSERT INTO imported (source, infant, recording, start, stop,
                clips, class, regions, excluded, metadata, annotation)
            SELECT ?1, id, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 FROM infants WHERE id = ?2""",
            [
                (source, *subject, clips, class_id, dump_regions(regions), *rest)
                for subject, clips, class_id, regions, *rest in statements
            ],
        )

    def withdraw(self, entries: Iterable[Sourced]) -> None:
        """Turns statements into history."""
        self._db.run_many(
            "UPDATE imported SET is_withdrawn = 1 WHERE id = ?", [(entry.id,) for entry in entries]
        )

    def hand_over(self, earlier: int, source: int, topics: Iterable[Topic] | None = None) -> None:
        """Gives `source` what `earlier` said and withdrew: all of it, or that on some topics."""
        update = "UPDATE imported SET source = ? WHERE +source = ?"  # + keeps to the topics' index
        if topics is None:
            self._db.run(update, source, earlier)
        for topic in topics or ():
            self._db.run(f"{update} AND {_filed_under(topic)}", source, earlier, topic)

    def revision(self) -> int:
        """Returns a number that grows whenever a statement is added or withdrawn."""
        return self._db.value(
            """SELECT (SELECT coalesce(max(id), 0) FROM imported)
                + (SELECT count(*) FROM imported WHERE is_withdrawn)"""
        )

    def _select(self, condition: str, *values: object) -> list[Sourced]:
        query = f"""SELECT i.id, source, infant, recording, start, stop,
                clips, class, regions, excluded, metadata, annotation
            FROM imported i CROSS JOIN sources s ON s.id = source
            WHERE NOT is_withdrawn AND {condition} ORDER BY kind != 'gold', rank, s.id, i.id"""
        said = []
        for row in self._db.stream(query, *values):
            number, source, infant, recording, start, stop, clips, class_id, regions, *rest = row
            subject = Subject(infant, recording, start, stop)
            statement = Statement(subject, clips, class_id, load_regions(regions), *rest)
            said.append(Sourced(source, statement, number))
        return said


def _filed_under(topic: Topic) -> str:
    return "recording = ?" if isinstance(topic, str) else "recording IS NULL AND infant = ?"
