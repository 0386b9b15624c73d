"""A project's folder: its settings, its store, and its clips with their labels."""

import copy
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from cryloop.workspace import encoders
from cryloop_labeling.consensus import Settled, settle
from cryloop_platform.config.loading import load_settings, write_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.cohort import within_ranges
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled, lay_labels
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store
from cryloop_platform.store.failures import StoreFailure
from cryloop_platform.store.records import Label
from cryloop_platform.store.results import RoundRecord
from cryloop_platform.system.arguments import Overrides, checked
from cryloop_platform.system.files import claim_folder, private_folder

CONFIG = "cryloop.yaml"
STORE = "cryloop.db"
_LEAST_MARGIN = 0.05  # a label that votes left open still counts a little
_FULL_MARGIN = 0.8  # odds of 9 to 1, as for an annotator about whom nothing is known


class Workspace:
    """An open project.

    Args:
        folder: the project's folder.
        preset: a preset's name or file, which holds for this object and is not saved.
        overrides: settings, as a dictionary or as key=value texts, which are not saved either.
    """

    @checked
    def __init__(
        self,
        folder: str | Path = ".",
        preset: str | Path | None = None,
        overrides: Overrides = (),
    ) -> None:
        self.folder = Path(folder).absolute()
        self._layers = (preset, tuple(overrides))
        if not (self.folder / CONFIG).is_file():
            raise UserError(
                f"There is no project in {self.folder}. "
                "Make one with `cryloop init`, or name one with -p."
            )
        self.store = _open_store(self.folder / STORE)
        self.cache = self.folder / "cache"
        self.reload()
        if self.store.timelines.unchecked():
            self._realign()

    def _realign(self) -> None:
        """Finishes an upgrade from store format 1, which needs the audio."""
        from cryloop_platform.ingest.realign import realign
        from cryloop_platform.system.progress import warn

        try:
            with self.lock("upgrade"):
                realign(self.store, self.settings, self.cache)
        except (OSError, StoreFailure) as error:  # a read-only project must still open
            warn(f"Recordings from an earlier version wait for their check: {error}")

    @classmethod
    def create(cls, folder: str | Path, settings: Settings) -> Self:
        """Makes a project in a folder, and opens it."""
        folder = Path(folder)
        if (folder / CONFIG).exists():
            raise UserError(f"{folder} already holds a project.")
        if len(settings.classes) < level_of(settings).least_classes:
            raise UserError("A project needs its classes, two at least: --classes cry,not_cry.")
        claim_folder(folder)
        (folder / STORE).touch(0o600)
        store = Store(folder / STORE)
        if not store.facts.id:
            with store.transaction():
                store.facts.id = secrets.token_hex(6)
                store.facts.salt = secrets.token_hex(16)
                store.facts.level = settings.level
        store.close()
        write_settings(folder / CONFIG, settings)
        return cls(folder)

    def reload(self) -> None:
        """Reads the settings again, and takes up classes that were added to them."""
        settings = load_settings(self.folder / CONFIG, *self._layers)
        if settings.level != (level := self.store.facts.level):
            raise UserError(
                f"This project's level is {level}, for good. "
                "Make another, and chain them by `export labels`."
            )
        ids = self.store.classes.ids()
        named = {ids.get(normalize_key(name)) for name in settings.classes}
        if missing := [
            name
            for class_id, name in enumerate(self.store.classes.names())
            if class_id not in named
        ]:
            raise UserError(
                f"The class {missing[0]!r} left the settings. "
                "Put it back, and use `cryloop classes rename` or `classes remove`."
            )
        first_names: dict[int, str] = {}
        for name in settings.classes:
            class_id = ids.get(normalize_key(name))
            if class_id is not None and first_names.setdefault(class_id, name) != name:
                raise UserError(
                    f"{first_names[class_id]!r} and {name!r} in the settings are one class, "
                    "before and after it was renamed. Take the former name out."
                )
        if None in named:
            self.store.classes.add(settings.classes)
        self.settings = settings
        self.configured_encoder = settings.encoder
        self.choose_encoder()

    def choose_encoder(self) -> None:
        """Puts into the settings the adapted encoder that is in use, or else the configured one."""
        self.settings.encoder = encoders.in_use(self.folder, self.store, self.configured_encoder)

    def based_on(self, settings: Settings) -> Self:
        """Returns the same project with these settings in place of those in its file."""
        other = copy.copy(self)
        other.settings = load_settings(settings, *self._layers)
        return other

    def reopen(self) -> Self:
        """Returns the same project on a connection of its own, for another thread."""
        return type(self)(self.folder, *self._layers)

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of their ids."""
        return self.store.classes.names()

    def corpus(self) -> Corpus:
        """Returns the clips that belong to the study."""
        return within_ranges(
            Corpus.from_store(self.store, self.cache), self.store, self.settings.cohort
        )

    def settled(self) -> Settled:
        """Returns the labels and tasks as they stand. Tasks outside the cohort are withdrawn."""
        settled = settle(self.store)
        if self.settings.cohort.ranges:
            corpus = self.corpus()
            infants = set(corpus.infants.tolist())
            numbers = set(corpus.clips["recording"].tolist())
            recordings = {None, *(corpus.recordings[number].hash for number in numbers)}
            settled.withdrawn |= {
                task.key
                for task in settled.tasks
                if task.subject.infant not in infants or task.subject.recording not in recordings
            }
        return settled

    def labelled(self, settled: Settled | None = None, corpus: Corpus | None = None) -> Labelled:
        """Returns the corpus, or the part given, with the labels that now stand.

        Bad audio and infants with no diagnosis are left out, so that they are never trained on,
        picked or tested on.
        """
        settled = settled or settle(self.store)
        corpus = self.corpus() if corpus is None else corpus
        if settled.unusable:
            marks = {subject: Label(subject, 0) for subject in settled.unusable}
            corpus = corpus[lay_labels(corpus, marks).y < 0]
        trust = {subject: _trust(confidence) for subject, confidence in settled.confidence.items()}
        return lay_labels(corpus, settled.labels, trust)

    def round_folder(self, record: RoundRecord) -> Path:
        """Returns the folder of a round's model."""
        return private_folder(self.folder / "rounds") / f"{record['round']:04}"

    def note_export(self, path: Path) -> None:
        """Remembers a copy of the project's data, so that `forget` can clean or list it."""
        from cryloop_platform.system.progress import warn

        try:
            with self.store.transaction():
                self.store.facts.exports = sorted({*self.store.facts.exports, self._noted(path)})
        except StoreFailure as failure:
            if not failure.is_unwritable:
                raise
            warn(f"The project cannot be written to, so `cryloop forget` will not list {path}.")

    def holds(self, path: Path) -> bool:
        """Returns whether a path lies in the project's folder."""
        return path.resolve().is_relative_to(self.folder.resolve())

    def _noted(self, path: Path) -> str:
        """Returns a path as it is stored: from the project's folder, if it moves with that."""
        if self.holds(path):
            return str(path.resolve().relative_to(self.folder.resolve()))
        return str(path.absolute())

    @contextmanager
    def lock(self, job: str, wait: bool = True) -> Iterator[None]:
        """Keeps two commands from doing the same job on this project at once."""
        from filelock import FileLock, Timeout

        from cryloop_platform.system.progress import say

        lock = FileLock(self.folder / f".{job}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not wait:
                raise UserError(f"`cryloop {job}` is already going in this project.") from None
            say(f"Waiting for another command's {job} to finish.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_locked(self, job: str) -> bool:
        """Returns whether some command is doing this job on the project now."""
        from filelock import FileLock, Timeout

        try:
            with FileLock(self.folder / f".{job}.lock", blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # a folder that cannot be written to, where no job can run
            return False


def _open_store(path: Path) -> Store:
    if not path.is_file() or not path.stat().st_size:
        raise UserError(f"{path} is missing or empty. Bring back a backup with `cryloop restore`.")
    try:
        return Store(path)
    except StoreFailure as failure:
        raise UserError(str(failure)) from failure


def _trust(confidence: float) -> float:
    """Returns the weight, up to 1, of a label that is right with this probability."""
    margin = max(2 * confidence - 1, _LEAST_MARGIN)
    return min(margin / _FULL_MARGIN, 1) ** 2


def project_in(folder: str | Path | None) -> Workspace | None:
    """Opens the project in `folder`, if there is one."""
    if folder and (Path(folder) / CONFIG).is_file() and (Path(folder) / STORE).is_file():
        return Workspace(folder)
    return None


def note_export(folder: str | Path | None, path: Path) -> None:
    """Notes an export in the project in `folder`, if there is one, for commands that need none."""
    if workspace := project_in(folder):
        workspace.note_export(path)
