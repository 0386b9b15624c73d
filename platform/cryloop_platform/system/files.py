"""Reading users' text, and writing so that a crash leaves the old file or the new one."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryloop_platform.errors import UserError


def check_size(path: Path, max_bytes: int) -> None:
    """Refuses a file that is missing or larger than `max_bytes`."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes // 2**20:,} MiB.")


def read_text(path: Path, max_bytes: int) -> str:
    """Returns the text of a user's file, which may be in UTF-8, UTF-16 or Windows-1252."""
    from charset_normalizer import from_path

    check_size(path, max_bytes)
    # Among all code pages, a short Western file is often taken for a Central European one.
    encodings = ["ascii", "utf_8", "utf_16", "utf_16_le", "cp1252"]
    match = from_path(path, cp_isolation=encodings, threshold=1).best()
    if match is None:
        raise UserError(f"{path} is not text. Save it as UTF-8.")
    return str(match)


def file_stamp(path: Path) -> str:
    """Returns a file's size and time of change, which show cheaply that it is untouched."""
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns}"


def file_hash(path: Path) -> str:
    """Returns the hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def private_folder(path: Path) -> Path:
    """Makes a folder that only its owner can enter, unless it exists, and returns its path."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def claim_folder(path: Path) -> None:
    """Makes a new or empty folder private.

    A folder with other uses keeps its mode, and each thing put in it is made private instead.
    """
    if not any(private_folder(path).iterdir()):
        path.chmod(0o700)


def check_output(path: Path, start: bytes) -> None:
    """Refuses to replace a file that is no earlier result of the same command.

    A slip in --out must not cost a manifest or a recording.

    Args:
        path: Where the result is to go.
        start: A regular expression for the first bytes of such a result.
    """
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file with --out.")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if not re.match(start, file.read(256), re.DOTALL):
                raise UserError(
                    f"{path} is no earlier result of this command, so it stays. "
                    "Name another with --out."
                )


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder at, which replaces `path` once it is whole."""
    partial = path.with_name(f".partial-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(partial)
    try:
        yield partial
        if partial.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        partial.replace(path)
    finally:
        remove(partial)


def remove(path: Path) -> None:
    """Deletes a file or a folder, if it is there."""
    shutil.rmtree(path, ignore_errors=True)
    path.unlink(missing_ok=True)
