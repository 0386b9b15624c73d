"""Makes the store agree with what a source now says.

Clips, exclusions and metadata are never patched. They are worked out anew, for one recording or
infant at a time, from the statements that stand.
"""

import json
from collections.abc import Iterable, Sequence

import numpy as np

from cryloop_platform.config.settings import ClipSettings
from cryloop_platform.data.spans import mostly_within
from cryloop_platform.data.windowing import clip_key, cut, cut_given
from cryloop_platform.ingest.label_changes import LabelChanges
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.sources import Skipped
from cryloop_platform.ingest.statements import dump_metadata, outdated
from cryloop_platform.store import Store
from cryloop_platform.store.clips import StoredClip
from cryloop_platform.store.labels import Sourced, Statement, Topic, prevailing
from cryloop_platform.store.records import Recording


class Reconciler:
    """Replaces sources' statements, and notes in `result` what that adds, changes and withdraws."""

    def __init__(self, store: Store, clips: ClipSettings, result: Ingested) -> None:
        self.store = store
        self.clips = clips
        self.result = result
        self._changes = LabelChanges(store, result)

    def replace(self, source: int, topic: Topic, statements: Iterable[Statement]) -> None:
        """Makes `statements` all that a source says about one recording or infant."""
        labels = self.store.labels
        with self.store.transaction():
            before = after = labels.about(topic)
            wanted = dict.fromkeys(statements)
            own = [entry for entry in before if entry.source == source]
            known = {entry.statement for entry in own}
            others = [entry for entry in before if entry.source != source]
            # An annotation file owns what it says, through whichever source it was read.
            versions = outdated(
                (entry.statement.annotation for entry in others),
                (statement.annotation for statement in wanted),
            )
            if known != wanted.keys() or versions:
                gone = [entry for entry in own if entry.statement not in wanted]
                labels.withdraw(gone + [e for e in others if e.statement.annotation in versions])
                labels.add(source, (statement for statement in wanted if statement not in known))
                after = labels.about(topic) if others else [Sourced(source, s) for s in wanted]
            counting = prevailing(after)
            if after is not before:
                self._changes.count_labels(prevailing(before), counting)
                self._changes.name_kept(own, wanted, counting)
            self._changes.name_conflicts(source, after, counting)
            self._derive(topic, after)

    def refresh(self, topic: Topic) -> None:
        """Works out a recording's clips, or an infant's facts, from the statements that stand."""
        self._derive(topic, self.store.labels.about(topic))

    def _derive(self, topic: Topic, said: Sequence[Sourced]) -> None:
        if isinstance(topic, int):
            self._derive_infant(topic, said)
        elif recording := self.store.recordings.find(topic):
            self._derive_clips(recording, said)

    def _derive_infant(self, number: int, said: Sequence[Sourced]) -> None:
        if not self.store.infants.exists(number):  # forgotten meanwhile
            return
        infant = self.store.infants.get(number)
        metadata: dict[str, str] = {}
        for entry in said:
            metadata |= json.loads(entry.statement.metadata)
        excluded = next((e.statement.excluded for e in said if e.statement.excluded), None)
        if metadata != infant.metadata:
            self.store.infants.set_metadata(number, metadata)
        if excluded != infant.excluded:
            self.store.infants.set_excluded(number, excluded)
            change = f"left out as {excluded!r}" if excluded else "back in the cohort"
            self.result.changes.append(Skipped(f"infant {infant.name}", change))

    def _derive_clips(self, recording: Recording, said: Sequence[Sourced]) -> None:
        # A file that was deleted, or read while half copied, must not stall the loop.
        wanted = self._wanted_clips(recording, said) if recording.is_in_place() else {}
        stored = self.store.clips.of(recording.id)
        if wanted != stored:
            self.store.clips.remove(stored.keys() - wanted.keys())
            changed = {key: clip for key, clip in wanted.items() if stored.get(key) != clip}
            self.store.clips.save(recording.id, changed)
            self.result.clips += len(wanted.keys() - stored.keys())
            self.result.withdrawn.clips += len(stored.keys() - wanted.keys())
            if not wanted:
                self.result.withdrawn.recordings += 1
        if first := next((entry.source for entry in said if entry.statement.clips), None):
            self.store.recordings.set_source(recording.id, first)

    def _wanted_clips(self, recording: Recording, said: Sequence[Sourced]) -> dict[int, StoredClip]:
        clips: dict[int, StoredClip] = {}
        excluded = []
        for _, statement, _ in said:
            start, stop = statement.subject.span
            if statement.excluded:
                excluded.append((start, stop))
            elif statement.clips:
                is_cut = statement.clips == "windows"
                whole = start, stop
                for span in cut(*whole, self.clips) if is_cut else cut_given(whole, self.clips):
                    key = clip_key(recording.hash, span)
                    clip = StoredClip(*span, statement.metadata, is_cut)
                    clips[key] = _merged(clips[key], clip) if key in clips else clip
        if not excluded:
            return clips
        starts = np.array([clip.start for clip in clips.values()])
        stops = np.array([clip.stop for clip in clips.values()])
        is_out = np.zeros(len(clips), bool)
        for span in excluded:
            is_out |= mostly_within(starts, stops, span)
        spans = "1 span" if len(excluded) == 1 else f"{len(excluded):,} spans"
        self.result.remark(recording.path, f"cohort.exclude leaves out {spans}")
        return {key: clips[key] for key, out in zip(clips, is_out, strict=True) if not out}


def _merged(clip: StoredClip, later: StoredClip) -> StoredClip:
    """Returns a clip that two rows ask for. Where both fill a column, the later one counts."""
    metadata = dump_metadata(json.loads(clip.metadata) | json.loads(later.metadata))
    return clip._replace(metadata=metadata, is_cut=clip.is_cut and later.is_cut)
