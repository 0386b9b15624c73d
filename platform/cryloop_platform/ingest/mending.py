"""Mending who was recorded, with no answer lost and no infant tested who has trained."""

from collections import Counter, defaultdict

from cryloop_platform.errors import UserError
from cryloop_platform.ingest.result import Ingested, Reassigned
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store
from cryloop_platform.store.records import Infant, Recording


def merge_infants(store: Store, name: str, into: str) -> Infant:
    """Makes two infants one, and returns it. It trains if either of them did.

    `name` stays as a former id, so a source that still uses it does not undo the merge.
    """
    with store.transaction():
        gone, kept = _existing(store, name), _existing(store, into)
        if gone.id == kept.id:
            raise UserError(f"{name} and {into} are one infant already.")
        past = store.identity.standing(gone.id)
        is_across = gone.split != kept.split and past.has_recordings
        if gone.split and not kept.split:
            store.infants.set_split(kept.id, gone.split)
        elif is_across:
            _join_in_training(store, kept.id, past.first_round)
        if gone.id in store.identity.moved_to_training():
            store.identity.move_to_training(kept.id)
        store.identity.absorb(gone.id, kept.id)
        store.identity.add_former_name(gone.name, kept.id)
        return store.infants.get(kept.id)


def rename_infant(store: Store, name: str, new_name: str) -> Infant:
    """Gives an infant another id, and returns it. The old id still finds it."""
    with store.transaction():
        infant = _existing(store, name)
        if not normalize_key(new_name):
            raise UserError("An infant's id cannot be empty.")
        if store.forgotten.holds(new_name):
            raise UserError(f"{new_name} is the id of an infant who was forgotten. Choose another.")
        other = store.infants.named(new_name)
        if other and other.id != infant.id:
            raise UserError(
                f"{new_name} is, or was, the id of another infant. Choose another, or if the two "
                "are one infant, use `cryloop infants merge`."
            )
        store.identity.rename(infant.id, new_name.strip())
        return store.infants.get(infant.id)


class Reassignment:
    """Moves recordings to the infants that a source now names for them."""

    def __init__(self, store: Store, result: Ingested) -> None:
        self._store = store
        self._result = result
        self._heirs: dict[int, Counter[int]] = defaultdict(Counter)  # who got whose recordings

    def move(self, recording: Recording, infant: int) -> None:
        """Gives a recording to another infant, whose split then respects the recording's past."""
        identity = self._store.identity
        old, new = identity.standing(recording.infant), identity.standing(infant)
        first_round = identity.first_round(recording.id)
        is_bound = first_round is not None or not old.is_drawn
        if old.split and is_bound and new.is_drawn and not new.has_recordings:
            self._store.infants.set_split(infant, old.split)
        elif first_round is not None and old.split != new.split:
            _join_in_training(self._store, infant, first_round)
        identity.move(recording, infant)
        self._heirs[recording.infant][infant] += 1

    def finish(self) -> None:
        """Reports the moves, and removes the ids that nothing uses any more."""
        if not self._heirs:
            return
        store = self._store
        with store.transaction():
            names, heard = store.infants.names(), store.infants.with_recordings()
            for infant, heirs in self._heirs.items():
                if not names.keys() >= {infant, *heirs}:  # forgotten meanwhile
                    continue
                self._result.reassigned += [
                    Reassigned(names[infant], names[heir], count) for heir, count in heirs.items()
                ]
                if infant in heard:
                    continue
                if store.identity.is_described(infant):
                    self._result.remark(
                        f"infant {names[infant]}",
                        "has no recordings left, and keeps its diagnosis and columns; correct the "
                        "id in the table of infants too, or use `cryloop infants merge`",
                    )
                else:
                    self._retire(infant, list(heirs))
        self._result.reassigned.sort(key=lambda moved: (moved.new, moved.old))

    def _retire(self, infant: int, heirs: list[int]) -> None:
        """An answer about a whole infant follows the recordings, if they all went one way."""
        store = self._store
        if len(heirs) == 1 or not store.tasks.keys_of(infant):
            store.identity.absorb(infant, heirs[0])
            return
        self._result.remark(
            f"infant {store.infants.get(infant).name}",
            "its recordings went to several infants, so the answers about it count for none; "
            "`cryloop infants merge` gives them to the right one",
        )


def _join_in_training(store: Store, infant: int, first_round: int | None) -> None:
    """Puts an infant into training, who gains recordings that lay in the other split.

    Rounds that used both, from `first_round` at the earliest, were scored on one who had trained.
    """
    own_first_round = store.identity.standing(infant).first_round
    store.identity.move_to_training(infant)
    if first_round is not None and own_first_round is not None:
        store.identity.taint_from(max(first_round, own_first_round))


def _existing(store: Store, name: str) -> Infant:
    if infant := store.infants.named(name):
        return infant
    raise UserError(f"The project has no infant {name!r}. `cryloop infants` lists them.")
