"""Backups and exports: finding them, and taking an infant out of those in the project's folder."""

import csv
import functools
import shutil
from contextlib import closing, suppress
from pathlib import Path

from cryloop.workspace import archive, label_files
from cryloop.workspace.core import CONFIG, STORE, Workspace
from cryloop.workspace.export_dataset import SUMS, dataset_clips, is_untouched_dataset
from cryloop.workspace.footprint import Footprint
from cryloop.workspace.owners import PathOwner
from cryloop.workspace.traces import has_heard, keep_vectors
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store
from cryloop_platform.store.failures import StoreFailure
from cryloop_platform.system.files import remove

_MODEL_FILES = (
    "weights.safetensors",
    "model.onnx",
    "model.json",
    "README.md",
    "pretrained",
    "familiar.safetensors",  # last, as it shows what the folder is
)
_STUDY_TABLES = ("predictions-*-infant.csv", "predictions-*-segment.csv")  # from `evaluate`


def find_copies(workspace: Workspace) -> list[Path]:
    """Returns the backups and exports that still exist, also after the project was moved."""
    folder, facts = workspace.folder, workspace.store.facts
    copies = {*folder.glob("backups/*.zip"), *folder.glob("backups/replaced-*")}
    for noted in map(Path, facts.exports):
        copies.add(folder / noted)
        if facts.home and noted.is_relative_to(facts.home):
            copies.add(folder / noted.relative_to(facts.home))
    return sorted(path for path in copies if path.exists())


class Cleaner:
    """Takes an infant out of copies. `digests` are those of all who are forgotten."""

    def __init__(self, workspace: Workspace, infant: Footprint, digests: set[str]) -> None:
        self.workspace = workspace
        self.infant = infant
        self.digests = digests
        self.names = set(map(normalize_key, infant.identifiers))
        recordings = workspace.store.recordings.all().values()
        others = [r for r in recordings if r.hash not in infant.identifiers]
        self.spared = {recording.hash for recording in others}
        self.is_infants = functools.cache(PathOwner(infant, (r.path for r in others)).is_infants)

    def clean(self, copy: Path) -> bool:
        """Rewrites or deletes a copy, and returns whether it is now free of the infant.

        One outside the project's folder is left alone, and so are annotation files that a person
        has worked on.
        """
        if not self.workspace.holds(copy):
            return False
        if copy.is_dir():
            return self._clean_folder(copy)
        with copy.open("rb") as file:
            start = file.read(16).lower()
        if start.startswith(b"pk"):
            return self._clean_backup(copy)
        if start.startswith(b"<!doctype html>"):
            copy.unlink()
            return True
        return self._clean_table(copy)

    def _clean_folder(self, folder: Path) -> bool:
        if folder.name.startswith("replaced-"):
            self._clean_replaced(folder)
            return True
        if (folder / SUMS).exists():
            return self._clean_dataset(folder)
        if (folder / _MODEL_FILES[-1]).exists():
            if self.infant.is_training:
                for name in _MODEL_FILES:
                    remove(folder / name)
                with suppress(OSError):  # someone has put other files there
                    folder.rmdir()
            return self.infant.is_training
        keep_vectors(folder / "cache", self.infant.others)  # a study's
        for pattern in _STUDY_TABLES:
            for table in folder.glob(pattern):
                self._clean_table(table)
        label_files.remove_annotations(folder, self.infant.paths)
        return False

    def _clean_dataset(self, folder: Path) -> bool:
        """Deletes an exported dataset that holds the infant, since its hash covers every clip."""
        if not is_untouched_dataset(folder):
            return False
        clips = dataset_clips(folder)
        if any(
            normalize_key(clip.infant) in self.names or clip.recording in self.infant.identifiers
            for clip in clips
        ):
            shutil.rmtree(folder)
        return True

    def _clean_store(self, store: Store) -> None:
        if store.forgotten.erase(self.digests, self.spared):
            store.forgotten.mark_rounds()

    def _clean_backup(self, backup: Path) -> bool:
        try:
            with archive.unpacked(backup, self.workspace.folder) as (scratch, store):
                if store.facts.id != self.workspace.store.facts.id:
                    return False
                self._clean_store(store)
                archive.write_backup(backup, store, scratch / CONFIG)
        except archive.BrokenBackup:
            return False
        return True

    def _clean_replaced(self, folder: Path) -> None:
        """Cleans what a restore set aside. A damaged store cannot be cleaned, so it goes."""
        for model in folder.glob("round-*"):
            if has_heard(model, self.infant.others):
                shutil.rmtree(model)
        if not (folder / STORE).exists():
            return
        try:
            with closing(Store(folder / STORE)) as store:
                self._clean_store(store)
        except StoreFailure as failure:
            if not failure.is_damage:
                raise
            for path in folder.glob(f"{STORE}*"):
                path.unlink()

    def _clean_table(self, path: Path) -> bool:
        try:
            with path.open(newline="", encoding="utf-8") as file:
                header, *rows = csv.reader(file)
        except (ValueError, csv.Error):
            return False
        if not {"infant", "path"} & set(header):
            return False
        verdicts = [self._is_about_infant(header, row) for row in rows]
        kept = [row for row, is_about in zip(rows, verdicts, strict=True) if not is_about]
        if len(kept) < len(rows):
            label_files.rewrite_csv(path, [header, *kept])
        return None not in verdicts

    def _is_about_infant(self, header: list[str], cells: list[str]) -> bool | None:
        """Returns whether a row is about the infant, or None if that cannot be told."""
        row = dict(zip(header, cells, strict=False))
        # An apostrophe keeps a spreadsheet from running a cell as a formula.
        name, path = (row.get(column, "").removeprefix("'") for column in ("infant", "path"))
        if normalize_key(name) in self.names:
            return True
        return self.is_infants(Path(path)) if path else False
