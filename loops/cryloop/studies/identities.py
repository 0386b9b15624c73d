"""Who is who in a study: the ids that are one infant, and a project's test infants."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cryloop_platform.data.corpus import Corpus
from cryloop_platform.ingest.ids import linked_groups
from cryloop_platform.ingest.matching import compare_suspects
from cryloop_platform.ingest.repeats import linked_infants
from cryloop_platform.store import Store


def with_linked_infants_as_one(
    corpus: Corpus, study: Store, duplicate_ids: Sequence[tuple[str, str]], project: Store | None
) -> Corpus:
    """Returns the corpus with one infant for all ids that share a sound, or that a project merged.

    Folds, held-out infants and intervals then treat them as one. Ids that the manifest itself puts
    into different splits stay apart; the corpus already lacks the test copies of their sound.
    """
    links = linked_infants(study, duplicate_ids)
    if project:
        same = defaultdict(list)
        for infant in study.infants.all():
            if known := project.infants.named(infant.name):
                same[known.id].append(infant.id)
        links += [(own[0], other) for own in same.values() for other in own[1:]]
    clips = corpus.clips.copy()
    for group in linked_groups(links):
        is_member = np.isin(corpus.infants, group)
        for rows in (is_member & corpus.is_test, is_member & ~corpus.is_test):
            if rows.any():
                clips["infant"][rows] = corpus.infants[rows].min()
    return replace(corpus, clips=clips)


def sound_groups(corpus: Corpus, store: Store) -> np.ndarray:
    """Returns a number for each row, the same for the rows of recordings that repeat one sound."""
    groups = np.arange(len(corpus))
    for recordings in linked_groups(store.sounds.repeats()):
        rows = np.flatnonzero(np.isin(corpus.clips["recording"], recordings))
        groups[rows] = rows[:1]
    return groups


def tested_in(project: Store, study: Store) -> list[int]:
    """Returns the study's infants who are a project's test infants, by their id or their sound."""
    tested = {infant.id for infant in project.infants.all() if infant.split == "test"}
    found = {
        infant.id
        for infant in study.infants.all()
        if (known := project.infants.named(infant.name)) and known.id in tested
    }
    theirs = {r.hash: r for r in project.recordings.all().values() if r.infant in tested}
    ours = study.recordings.all()
    for recording in ours.values():
        if theirs.pop(recording.hash, None):
            found.add(recording.infant)

    # With one infant for each side, only pairs across the two are compared.
    our_prints, their_prints = study.sounds.fingerprints(), project.sounds.fingerprints()
    unknown = [r._replace(infant=0) for r in ours.values() if r.infant not in found]
    others = [r._replace(infant=1) for r in theirs.values() if r.id in their_prints]
    fingerprints = [our_prints[r.id] for r in unknown] + [their_prints[r.id] for r in others]
    for own, _, is_same in compare_suspects(unknown + others, fingerprints):
        if is_same:
            found.add(ours[own.id].infant)
    return sorted(found)
