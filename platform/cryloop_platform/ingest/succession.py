"""Knowing a source again after it was moved or renamed, or after an upgrade from format 1."""

import itertools
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from pathlib import Path

from cryloop_platform.ingest.reconcile import Reconciler
from cryloop_platform.store import Store
from cryloop_platform.store.labels import Statement, Topic
from cryloop_platform.store.sources import SourceRecord

# In a store from format 1, this stands for whichever files gave infants' columns and exclusions.
_UNNAMED_TABLE = Path("(an earlier table)")

# The option of a source that lists only what is new each time, and so never withdraws anything.
ADDS_ONLY = "adds_only"

Said = Mapping[Topic, Sequence[Statement]]


def take_over(
    reconciler: Reconciler,
    source: SourceRecord,
    said: Said,
    is_new: bool,
    moved: AbstractSet[str] = frozenset(),
) -> None:
    """Gives a source the statements that it made under an earlier name, to keep or withdraw.

    Args:
        said: what the source says now.
        is_new: whether it is ingested from this path for the first time.
        moved: the hashes of the recordings that it has just shown to be in a new place.
    """
    store = reconciler.store
    gone = []
    for earlier in store.sources.all():
        if earlier.path == _UNNAMED_TABLE:
            _replace_unnamed_table(reconciler, earlier, source, said)
        elif earlier.kind != source.kind or earlier.id == source.id:
            continue
        elif earlier.is_from_format_1:
            _take_over_format_1(reconciler, earlier, source, said, moved)
        elif _may_have_become(earlier, source, is_new):
            gone.append(earlier)
    for earlier in _predecessors(store, gone, source, said):
        _hand_over(store, earlier, source, None)
        reconciler.result.remark(source.path, f"takes the place of {earlier.path}, which is gone")


def _may_have_become(earlier: SourceRecord, source: SourceRecord, is_new: bool) -> bool:
    """Returns whether `earlier` is gone, and may be `source` as far as their paths tell."""
    if earlier.options.get(ADDS_ONLY) or not earlier.is_gone():
        return False
    if earlier.path.name == source.path.name:
        return True
    has_moved_along = source.path.with_name(earlier.path.name).exists()
    return is_new and not has_moved_along


def _predecessors(
    store: Store, gone: Sequence[SourceRecord], source: SourceRecord, said: Said
) -> list[SourceRecord]:
    """Returns those of the gone sources of which `source` says much of what they did.

    Of several about the same recordings or infants, only the most similar one is returned.
    """
    if not gone:
        return []
    new = {statement for own in said.values() for statement in own}
    subjects = {statement.subject for statement in new}
    candidates = []
    for earlier in gone:
        topics = store.labels.topics_of(earlier.id)
        if not _holds_half(said.keys(), topics):
            continue
        old = store.labels.of_source(earlier.id)
        shared_parts = _shared_last_parts(earlier.path, source.path)
        is_related = shared_parts or any(statement.subject in subjects for statement in old)
        if is_related and not _lacks_its_labels(said, old):
            similarity = shared_parts, len(new.intersection(old)) / len(new.union(old))
            candidates.append((similarity, earlier, topics))
    chosen = []
    taken: set[Topic] = set()
    for _, earlier, topics in sorted(candidates, key=lambda entry: entry[0], reverse=True):
        if not _holds_half(taken, topics):
            chosen.append(earlier)
            taken.update(topics)
    return chosen


def _shared_last_parts(one: Path, other: Path) -> int:
    pairs = zip(reversed(one.parts), reversed(other.parts), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _take_over_format_1(
    reconciler: Reconciler,
    earlier: SourceRecord,
    source: SourceRecord,
    said: Said,
    moved: AbstractSet[str],
) -> None:
    """Takes what can only be this source's, since two sources may have had one short name."""
    store = reconciler.store
    is_named_so = _shared_last_parts(source.path, earlier.path) == len(earlier.path.parts)
    is_named_so |= source.kind == "gold"  # all gold labels had one name
    if not is_named_so and not (moved and earlier.path.name == source.path.name):
        return
    topics = store.labels.topics_of(earlier.id)
    if not is_named_so and not _holds_half(moved, [t for t in topics if isinstance(t, str)]):
        return
    if _lacks_its_labels(said, store.labels.of_source(earlier.id)):
        reconciler.result.remark(
            source.path,
            f"gives no labels, so those ingested earlier from {earlier.path} stay; "
            "`cryloop sources withdraw` takes them out",
        )
        return
    own = set(said)
    if source.kind == "recordings":
        home = source.path if source.path.is_dir() else source.path.parent.parent
        for topic in topics:
            recording = store.recordings.find(topic) if isinstance(topic, str) else None
            if recording and (topic in said or recording.path.resolve().is_relative_to(home)):
                own |= {recording.hash, recording.infant}
    _hand_over(store, earlier, source, own)


def _replace_unnamed_table(
    reconciler: Reconciler, table: SourceRecord, source: SourceRecord, said: Said
) -> None:
    """Withdraws format 1's facts about the infants whom a source now describes."""
    store = reconciler.store
    if source.kind == "infants":
        store.labels.hand_over(table.id, source.id, said)
        store.sources.remove_if_unused(table.id)
        return
    labelled = {s.subject.infant for own in said.values() for s in own if s.is_label or s.excluded}
    for infant in labelled if source.kind == "recordings" else ():
        facts = [entry for entry in store.labels.about(infant) if entry.source == table.id]
        exclusions = [entry for entry in facts if entry.statement.excluded]
        # Clips' labels say nothing against a diagnosis from a table that also gave columns.
        if exclusions and (infant in said or exclusions == facts):
            store.labels.withdraw(exclusions)
            if infant not in said:
                reconciler.refresh(infant)


def _hand_over(
    store: Store, earlier: SourceRecord, source: SourceRecord, topics: set[Topic] | None
) -> None:
    store.labels.hand_over(earlier.id, source.id, topics)
    store.sources.inherit_rank(source.id, earlier.id)
    store.sources.remove_if_unused(earlier.id)


def _holds_half(present: AbstractSet[Topic], topics: Sequence[Topic]) -> bool:
    shared = sum(topic in present for topic in topics)
    return shared > 0 and 2 * shared >= len(topics)


def _lacks_its_labels(said: Said, old: Sequence[Statement]) -> bool:
    """Returns whether a source has no label at all where the earlier one had some.

    It is then another file, or is read with other options, and must not cost those labels.
    """
    has_labels = any(s.is_label or s.excluded for own in said.values() for s in own)
    return not has_labels and any(statement.is_label for statement in old)
