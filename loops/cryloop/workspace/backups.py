"""`backup` and `restore`: keeping what cannot be rebuilt, and bringing it back."""

from contextlib import closing, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path

from cryloop.models.serialization import UnreadableModel, read_description
from cryloop.workspace import archive
from cryloop.workspace.core import CONFIG, STORE, Workspace
from cryloop_platform.config.loading import load_settings, read_layer, write_settings
from cryloop_platform.config.own_code import as_named, code_in, relative_to
from cryloop_platform.errors import UserError
from cryloop_platform.store import Store
from cryloop_platform.store.database import replacing
from cryloop_platform.store.failures import StoreFailure
from cryloop_platform.store.ledger import Entries
from cryloop_platform.system.files import check_output, claim_folder, private_folder
from cryloop_platform.system.own_code import UNNAMED
from cryloop_platform.system.progress import warn

_DAILY_KEPT = 30


def backup(workspace: Workspace, out: Path | None = None) -> Path:
    """Writes a backup to a file, into a folder, or by default into the project's `backups`.

    It is safe while the loop runs. Returns the file.
    """
    path = out or private_folder(workspace.folder / "backups")
    if path.is_dir():
        path /= f"cryloop-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
    check_output(path, archive.START)
    workspace.note_export(path)
    with suppress(StoreFailure):  # a read-only or full disk is the time to make a backup
        workspace.store.facts.home = str(workspace.folder)
    # `forget` cleans the backups in the project, so it must not miss one that is being written.
    with workspace.lock("backup") if workspace.holds(path) else nullcontext():
        archive.write_backup(path, workspace.store, workspace.folder / CONFIG)
    return path


def daily(workspace: Workspace) -> None:
    """Makes today's backup if there is none, and deletes the oldest ones."""
    folder = private_folder(workspace.folder / "backups")
    today = folder / f"daily-{datetime.now(UTC):%Y%m%d}.zip"
    if not today.exists():
        backup(workspace, today)
        for old in sorted(folder.glob("daily-*.zip"))[:-_DAILY_KEPT]:
            old.unlink()


def restore(source: Path, folder: Path) -> None:
    """Brings a backup back into a folder, and sets aside the store that is there.

    Infants who were forgotten since stay so, and those who were ingested since will get the same
    split again. It refuses while another program has the project open.
    """
    if not source.is_file():
        raise UserError(f"There is no file {source}.")
    claim_folder(folder)
    with archive.unpacked(source, folder) as (scratch, store):
        home = Path(store.facts.home or folder)
        if home.resolve() != folder.resolve():
            store.facts.exports = [str(home / path) for path in store.facts.exports]
        _hold_back_code(scratch / CONFIG, folder / CONFIG)
        replaced = _take_over(folder, store)
        at_home = _ledger_in(home, store)
        with replacing(folder / STORE):
            ledger = Entries()
            places = (source.parent, folder / "backups")
            for other in sorted({path for place in places for path in archive.backups_in(place)}):
                ledger |= archive.ledger_of(other, store.facts.id)
            ledger |= store.ledger.entries() | at_home | Entries.read(folder) | replaced
            if store.forgotten.erase(ledger.forgotten, store.ledger.spared_by(ledger)):
                store.forgotten.mark_rounds()
            ledger.write(folder)
            _set_aside(folder, {record["round"]: record["at"] for record in store.rounds.all()})
            store.close()
            for name in (STORE, CONFIG):
                (scratch / name).replace(folder / name).chmod(0o600)


def _hold_back_code(restored: Path, present: Path) -> None:
    """Keeps the code in a backup's settings from running, unless the present ones name it too."""
    if not any(code_in(read_layer(restored))):
        return
    named = None
    with suppress(UserError):
        named = load_settings(present)
    settings = as_named(load_settings(restored), named)
    write_settings(restored, relative_to(settings, present.parent))
    for section, key, name in code_in(settings.model_dump()):
        if name.startswith(UNNAMED):
            warn(
                f"The backup sets {section}.{key} to the code {name.removeprefix(UNNAMED)}. "
                f"To let that run, delete the word {UNNAMED}before it in {present}."
            )


def _take_over(folder: Path, restored: Store) -> Entries:
    """Copies what must outlast the store in `folder`, if it can be read, and returns its ledger."""
    if (folder / STORE).exists():
        with suppress(StoreFailure, UserError), closing(Store(folder / STORE)) as replaced:
            old, new = replaced.facts, restored.facts
            if old.id == new.id:
                new.exports = sorted({*new.exports, *old.exports})
                new.tasks_to_delete = sorted({*new.tasks_to_delete, *old.tasks_to_delete})
                return replaced.ledger.entries()
    return Entries()


def _ledger_in(folder: Path, restored: Store) -> Entries:
    """Returns the ledger in a folder, joined with what this project's store there says."""
    if (folder / STORE).exists():
        with suppress(StoreFailure, UserError), closing(Store(folder / STORE)) as store:
            if store.facts.id == restored.facts.id:
                return store.ledger.entries()
    return Entries.read(folder)


def _set_aside(folder: Path, times: dict[int, str]) -> None:
    """Moves the store, the settings, and the models not made at `times` into `backups`."""
    aside = folder / "backups" / f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    for model in folder.glob("rounds/[0-9]*"):
        if not _was_made_at(model, times.get(int(model.name))):
            model.replace(private_folder(aside) / f"round-{model.name}")
    for path in (*folder.glob(STORE), *folder.glob(f"{STORE}-*"), *folder.glob(CONFIG)):
        path.replace(private_folder(aside) / path.name)


def _was_made_at(model: Path, time: str | None) -> bool:
    """Returns whether a model is from that time: another history has others under its number."""
    try:
        return read_description(model).get("at") == time
    except UnreadableModel:
        return False
