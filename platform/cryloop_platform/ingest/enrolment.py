"""From the ids that a source uses to the project's infants."""

from collections.abc import Container, Iterable
from pathlib import Path

from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.ids import damage, lookalikes
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store

_SHOWN = 6  # groups of ids in a refusal
_KEEP = "--set cohort.doubtful_ids=keep"
_MERGE = "--set cohort.doubtful_ids=merge"


def enrol(
    store: Store,
    settings: Settings,
    names: Iterable[str],
    paths: Container[Path] = (),
    certain: Container[str] = (),
) -> dict[str, int]:
    """Adds the infants that are new, and returns each one's number by `normalize_key` of its id.

    Infants who were forgotten are left out. A doubtful id is refused before any is added.

    Args:
        store: the project's store.
        settings: `cohort.doubtful_ids` says what to do with doubtful ids.
        names: the ids that a source uses.
        paths: the files that it lists. An id whose files it all gives to others is on its way out.
        certain: ids that are not to be doubted.
    """
    spellings = {normalize_key(name): name for name in reversed(dict.fromkeys(names))}
    with store.transaction():
        known = dict(store.identity.former_names())
        known |= {name: infant for infant, name in store.infants.names().items()}
        numbers = {normalize_key(name): infant for name, infant in known.items()}
        new = [
            name
            for folded, name in reversed(spellings.items())
            if folded not in numbers and not store.forgotten.holds(name)
        ]
        doubted = [name for name in new if name not in certain]
        same_as: dict[str, str] = {}
        if doubted and settings.cohort.doubtful_ids != "keep":
            _refuse_damaged(doubted)
            staying = (
                [
                    name
                    for name in group
                    if normalize_key(name) in spellings
                    or not _is_leaving(store, known[name], paths)
                ]
                for group in lookalikes([*known, *doubted])
                if not known.keys() >= set(group)
            )
            same_as = _merged_spellings(staying, known, settings)
        for name in new:
            if name not in same_as:
                numbers[normalize_key(name)] = store.infants.add(name)
        for name, other in same_as.items():
            numbers[normalize_key(name)] = infant = numbers[normalize_key(other)]
            store.identity.add_former_name(name, infant)
    return {folded: numbers[folded] for folded in spellings if folded in numbers}


def _refuse_damaged(names: list[str]) -> None:
    if damaged := [f"{name} ({what})" for name in names if (what := damage(name))]:
        raise UserError(
            f"These do not look like ids of infants: {_listed(damaged)}.\n"
            f"Correct them (in a spreadsheet, format the column as text first), or add {_KEEP} "
            "if they are meant."
        )


def _is_leaving(store: Store, infant: int, paths: Container[Path]) -> bool:
    """Returns whether a source that does not name an infant takes over all its recordings."""
    recordings = store.recordings.of_infant(infant)
    if not recordings:
        return not paths or not store.identity.is_described(infant)
    return all(recording.path in paths for recording in recordings)


def _merged_spellings(
    groups: Iterable[list[str]], known: dict[str, int], settings: Settings
) -> dict[str, str]:
    """Returns for each further spelling the id that it stands for, if the user says to merge."""
    same_as: dict[str, str] = {}
    refused = []
    for group in (group for group in groups if len(group) > 1):
        old = [name for name in group if name in known]
        if settings.cohort.doubtful_ids != "merge":
            refused.append(" and ".join(group))
        elif len({known[name] for name in old}) > 1:
            raise UserError(
                f"The ids {' and '.join(group)} look alike, and the project keeps some of them "
                "apart. Spell the new one as the infant that it means."
            )
        else:
            first = (old or group)[0]
            same_as |= {name: first for name in group if name != first and name not in known}
    if refused:
        raise UserError(
            f"These ids differ only by separators or zeros: {_listed(refused)}.\n"
            f"Spell each infant one way, or add {_MERGE} if they are the same infants, "
            f"or {_KEEP} if they are not."
        )
    return same_as


def _listed(items: list[str]) -> str:
    more = [f"and {len(items) - _SHOWN:,} more"] if len(items) > _SHOWN else []
    return "; ".join(items[:_SHOWN] + more)
