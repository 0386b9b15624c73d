"""Backups: a zip of what cannot be rebuilt, which is the settings and the store."""

import tempfile
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from cryloop.models.serialization import UnreadableModel, read_description
from cryloop.workspace.core import CONFIG, STORE, Workspace
from cryloop.workspace.forget import FORGOTTEN, erase_listed
from cryloop_platform.errors import UserError
from cryloop_platform.store import Store
from cryloop_platform.system.files import atomic_write, check_output, claim_folder, private_folder

_DAILY_KEPT = 30


def backup(workspace: Workspace, out: Path | None = None) -> Path:
    """Safe while the loop runs."""
    name = f"cryloop-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
    path = (
        (out / name if out.is_dir() else out)
        if out
        else private_folder(workspace.folder / "backups") / name
    )
    check_output(path, rb"PK.{28}" + STORE.encode())  # a zip names its first file there
    workspace.note_export(path)
    workspace.store.facts.home = str(workspace.folder)
    with (
        tempfile.TemporaryDirectory(dir=workspace.folder) as scratch,
        atomic_write(path) as partial,
    ):
        workspace.store.copy_to(Path(scratch, STORE))
        partial.touch(0o600)
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(Path(scratch, STORE), STORE)
            archive.write(workspace.folder / CONFIG, CONFIG)
    return path


def daily(workspace: Workspace) -> None:
    folder = private_folder(workspace.folder / "backups")
    if not (today := folder / f"daily-{datetime.now(UTC):%Y%m%d}.zip").exists():
        backup(workspace, today)
        for old in sorted(folder.glob("daily-*.zip"))[:-_DAILY_KEPT]:
            old.unlink()


def _was_made_at(model: Path, time: str | None) -> bool:
    """Another history, or another project, has other models under the same numbers."""
    try:
        return read_description(model).get("at") == time
    except UnreadableModel:
        return False


def restore(source: Path, folder: Path) -> None:
    """A store that is already there is set aside. Infants forgotten since, here or where it was made, stay so."""
    if not source.is_file():
        raise UserError(f"There is no file {source}.")
    claim_folder(folder)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            with zipfile.ZipFile(source) as archive:
                archive.extractall(scratch, [STORE, CONFIG])
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            raise UserError(f"{source} is no whole cryloop backup: {error}.") from error
        with closing(Store(Path(scratch, STORE))) as store:
            lists = [place / FORGOTTEN for place in (folder, Path(store.facts.home or folder))]
            if digests := {
                digest for path in lists if path.exists() for digest in path.read_text().split()
            }:
                with atomic_write(folder / FORGOTTEN) as partial:
                    partial.write_text("".join(f"{digest}\n" for digest in sorted(digests)))
                if erase_listed(store, folder):
                    for record in store.rounds.all():
                        store.rounds.save(record | {"heard_forgotten": record["has_model"]})
            times = {record["round"]: record["at"] for record in store.rounds.all()}
        aside = folder / "backups" / f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        for model in folder.glob("rounds/[0-9]*"):
            if not _was_made_at(model, times.get(int(model.name))):
                model.replace(private_folder(aside) / f"round-{model.name}")
        for name in (STORE, f"{STORE}-wal", f"{STORE}-shm", CONFIG):
            if (folder / name).exists():
                (folder / name).replace(private_folder(aside) / name)
        for name in (STORE, CONFIG):
            Path(scratch, name).replace(folder / name).chmod(0o600)
