"""Which annotation file belongs to which recording."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.io import annotations
from cryloop_platform.io.audio import SUFFIXES
from cryloop_platform.io.tables import normalize_key


class AnnotationFiles:
    """Finds each recording's annotation file: in the first folder that has one, else beside it.

    Args:
        recordings: the infant's name for each audio file of a source.
        folders: where to look, at any depth.
        looks_beside: whether to look beside the audio when no folder has a file.
        tiers: those to take from each file, if the user chose any.
    """

    def __init__(
        self,
        recordings: Mapping[Path, str],
        folders: Sequence[Path],
        looks_beside: bool,
        tiers: Sequence[str] = (),
    ) -> None:
        self.tiers = tiers
        self._audio_folders = sorted({recording.parent for recording in recordings})
        self._folders = [_Folder(folder, recordings) for folder in folders]
        self._looks_beside = looks_beside
        self._beside: dict[Path, dict[str, list[Path]]] = {}

    def find(self, recording: Path) -> Path | None:
        """Returns a recording's annotation file, or raises a `UserError` if that is in doubt."""
        for folder in self._folders:
            if found := folder.find(recording):
                return found
        named = _named_like(recording, self._files_in(recording.parent))
        return _only_one([path for path in named if not annotations.is_prose(path)])

    def notes_on(self, recording: Path) -> list[Path]:
        """Returns the text files beside a recording that bear its name and hold no spans."""
        named = _named_like(recording, self._files_in(recording.parent))
        return [path for path in named if annotations.is_prose(path)]

    def unmatched(self) -> list[Path]:
        """Returns the annotation files, in the folders or beside the audio, that nothing reads."""
        unmatched = [path for folder in self._folders for path in folder.unmatched]
        for folder in self._audio_folders:
            if index := self._files_in(folder):
                sounds = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES]
                taken = {path for sound in sounds for path in _named_like(sound, index)}
                others = [path for paths in index.values() for path in paths if path not in taken]
                unmatched += [path for path in others if not annotations.is_prose(path)]
        return list(dict.fromkeys(unmatched))

    def _files_in(self, folder: Path) -> Mapping[str, list[Path]]:
        """Returns the annotation files beside the audio of one folder, by stem."""
        if folder not in self._beside:
            may_look = self._looks_beside and folder.is_dir()
            self._beside[folder] = _by_stem(folder.iterdir() if may_look else ())
        return self._beside[folder]


class _Folder:
    """A folder of annotation files. Among namesakes, a file goes where the folders agree most."""

    def __init__(self, root: Path, recordings: Mapping[Path, str]) -> None:
        index = _by_stem(root.rglob("*"))
        # The names by which a folder may tell a recording from others: its infant and its folders.
        names = {
            path: {normalize_key(infant), *_folders_upward(path)}
            for path, infant in recordings.items()
        }
        all_names = set().union(*names.values())
        namesakes = defaultdict(list)
        for recording in recordings:
            for stem in {normalize_key(recording.stem), normalize_key(recording.name)}:
                namesakes[stem].append(recording)

        self._files: dict[Path, list[Path]] = defaultdict(list)
        self._recordings: dict[Path, list[Path]] = {}
        self.unmatched: list[Path] = []
        for stem, files in index.items():
            by_name = defaultdict(list)
            for recording in namesakes[stem]:
                for name in names[recording]:
                    by_name[name].append(recording)
            for file in files:
                required = all_names.intersection(_folders_upward(file.relative_to(root)))
                narrowest = min((by_name[n] for n in required), key=len, default=namesakes[stem])
                fitting = [recording for recording in narrowest if required <= names[recording]]
                self._recordings[file] = _nearest(file, fitting)
                for recording in self._recordings[file]:
                    self._files[recording].append(file)
                if not fitting:
                    self.unmatched.append(file)

    def find(self, recording: Path) -> Path | None:
        found = _only_one(_nearest(recording, self._files.get(recording, [])))
        for other in self._recordings[found] if found else ():
            if other.parent != recording.parent:
                raise UserError(
                    f"{found} may annotate it or {other}; put that file in a folder named as "
                    "its recording's is"
                )
        return found


def _folders_upward(path: Path) -> list[str]:
    return [normalize_key(part) for part in reversed(path.parts[:-1])]


def _nearest(path: Path, others: list[Path]) -> list[Path]:
    """Returns those of `others` whose folders, read upward, agree longest with a path's."""
    if len(others) < 2:
        return others
    folders = {other: _folders_upward(other) for other in others}
    for depth, name in enumerate(_folders_upward(path)):
        agreeing = [other for other in others if folders[other][depth : depth + 1] == [name]]
        if not agreeing:
            break
        others = agreeing
    return others


def _only_one(files: list[Path]) -> Path | None:
    if len(files) > 1:
        raise UserError(f"both {files[0]} and {files[1]} annotate it; keep one")
    return files[0] if files else None


def _named_like(recording: Path, index: Mapping[str, list[Path]]) -> list[Path]:
    return index.get(normalize_key(recording.stem)) or index.get(normalize_key(recording.name), [])


def _by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for path in sorted(path for path in paths if path.suffix.lower() in annotations.SUFFIXES):
        if not path.name.startswith("."):
            index[normalize_key(annotations.stem(path))].append(path)
    return index
