"""The rules of `--infant-from` and `--label-from`, which read an id or a label off a path."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key

HOW_TO_NAME_INFANTS = (
    "--infant-from folder (a folder an infant), --infant-from 'REGEX' (its first group, from the "
    "file name), or --infant-from file (each file is another infant)"
)
_SAY_WHICH = (
    "--infant-from '^([^/]+)/' for the top one, or --infant-from '([^/]+)/[^/]+$' for the nearest"
)
# Folders that divide one infant's recordings, or a corpus, in their `normalize_key` form.
_NO_INFANT = re.compile(
    r"(day|night|week|month|session|sess?|visit|take|trial|morning|afternoon|evening"
    r"|train|training|test|testing|val|valid|validation)[ _.-]*\d*"
)


def apply_rule(rule: str, path: PurePosixPath) -> str:
    """Returns what a rule reads off a path, or "" if it finds nothing.

    Args:
        rule: "folder", "file" or a regular expression. One with a slash is searched for in the
            path below the source, and any other in the file's name.
        path: a file's path, starting with the source's own folder.
    """
    below = PurePosixPath(*path.parts[1:])
    if rule == "folder":
        return path.parent.name
    if rule == "file":
        return str(below.with_suffix(""))
    try:
        match = re.search(rule, str(below) if "/" in rule else path.name)
    except re.error as error:
        raise UserError(
            f"{rule!r} is not folder, file or a regular expression: {error}."
        ) from error
    if not match:
        return ""
    return (match[1 if match.re.groups else 0] or "").strip()


def check_folders(files: Iterable[tuple[Path, str]], root: Path) -> None:
    """Refuses the rule "folder" where a file's own folder may well be no infant.

    In baby/day/file.wav the nearest folder is a day, and taking it for an infant would put one
    baby into both splits.

    Args:
        files: each file's path with its label. A folder named after the label is no infant.
        root: the folder that is ingested, or that holds the manifest.
    """
    folders = {(path.parent, normalize_key(label)) for path, label in files if path.parent != root}
    parents = [folder.parent.parts for folder, _ in folders]
    shared = len(os.path.commonprefix(parents))  # noqa: RUF071  these are tuples of whole names
    above = {
        tuple(part for part in folder.parent.parts[shared:] if normalize_key(part) != label)
        for folder, label in folders
    }
    if len(above) > 1:
        raise UserError(
            f"Folders are nested, so any of them may be the infant. Say which: {_SAY_WHICH}."
        )
    names = sorted({folder.name for folder, _ in folders})
    others = [name for name in names if _NO_INFANT.fullmatch(normalize_key(name))]
    if len(others) > max(len(names) / 2, 1):
        raise UserError(
            f"Folders such as {others[0]} and {others[1]} do not look like infants. Start from the "
            f"folder that holds all infants, and say which folder names them: {_SAY_WHICH}."
        )
