"""One sound under two ids, in a project: found, named, and kept out of one of the splits."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from cryloop_platform.ingest.ids import linked_groups
from cryloop_platform.ingest.matching import compare_suspects
from cryloop_platform.ingest.probe import read_missing_sounds
from cryloop_platform.store import Store

Pair = tuple[int, int]  # of recordings or of infants, by id


@dataclass(frozen=True)
class Repeat:
    """Two files of different infants that hold the same sound."""

    paths: tuple[str, str]
    infants: tuple[str, str]
    left_out: str | None  # the path of a test recording that a training infant repeats


def search_repeats(
    store: Store, new_infants: Container[int] = (), duplicate_ids: Sequence[tuple[str, str]] = ()
) -> list[Repeat]:
    """Searches the project if it has new recordings, and returns the repeats that it found.

    Where a repeat lies across the splits, infants whose split was only just drawn follow the
    others. No other infant moves: the test copy is left out of the corpus instead.

    Args:
        store: the project's store.
        new_infants: those whose split was only just drawn.
        duplicate_ids: infants with identical audio, of which the project holds one copy.
    """
    read_missing_sounds(store)
    unsearched = store.sounds.unsearched()
    comparisons = _compare(store) if unsearched else []
    if not unsearched and not duplicate_ids:
        return []
    with store.transaction():
        known = set(store.sounds.repeats())
        store.sounds.save_search(unsearched, comparisons)
        found = [pair for pair in store.sounds.repeats() if pair not in known]
        if not found and not duplicate_ids:
            return []
        for group in linked_groups(linked_infants(store, duplicate_ids)):
            _gather(store, group, new_infants)
        _taint(store, found)
        return describe(store, found)


def _compare(store: Store) -> list[tuple[int, int, bool]]:
    fingerprints, recordings = store.sounds.fingerprints(), store.recordings.all()
    searched = [recording for recording in fingerprints if recording in recordings]
    suspects = compare_suspects(
        [recordings[recording] for recording in searched],
        [fingerprints[recording] for recording in searched],
        skip=store.sounds.compared(),
    )
    return [(first.id, second.id, is_same) for first, second, is_same in suspects]


def linked_infants(store: Store, duplicate_ids: Sequence[tuple[str, str]]) -> list[Pair]:
    """Returns the pairs of infants who share a sound, those of `duplicate_ids` included."""
    recordings = store.recordings.all()
    links = [
        (recordings[one].infant, recordings[other].infant) for one, other in store.sounds.repeats()
    ]
    for names in duplicate_ids:
        first, second = map(store.infants.named, names)
        if first and second:
            links.append((first.id, second.id))
    return links


def describe(store: Store, pairs: Iterable[Pair]) -> list[Repeat]:
    """Returns pairs of recordings as the user knows them."""
    recordings, names, leaked = store.recordings.all(), store.infants.names(), store.sounds.leaked()
    repeats = []
    for pair in pairs:
        first, second = (recordings[recording] for recording in pair)
        left_out = next((str(own.path) for own in (first, second) if own.id in leaked), None)
        paths = str(first.path), str(second.path)
        repeats.append(Repeat(paths, (names[first.infant], names[second.infant]), left_out))
    return repeats


def _gather(store: Store, group: list[int], new_infants: Container[int]) -> None:
    """Brings infants who share a sound into one split, as far as they can still move."""
    standings = {infant: store.identity.standing(infant) for infant in group}
    if len({standing.split for standing in standings.values()}) == 1:
        return
    free = {
        infant
        for infant, standing in standings.items()
        if infant in new_infants and standing.is_drawn and standing.first_round is None
    }
    fixed = {standing.split for infant, standing in standings.items() if infant not in free}
    for infant in free:
        store.infants.set_split(infant, "test" if fixed == {"test"} else "train", is_drawn=True)


def _taint(store: Store, pairs: Iterable[Pair]) -> None:
    """Marks the rounds that used both copies of a sound, one of them for the score."""
    leaked = store.sounds.leaked()
    for pair in pairs:
        rounds = [store.identity.first_round(recording) or 0 for recording in pair]
        if leaked.intersection(pair) and all(rounds):
            store.identity.taint_from(max(rounds))
