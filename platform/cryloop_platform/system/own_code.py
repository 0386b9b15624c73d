"""The user's own code, named as `file.py:name` or `module:name`."""

import functools
import hashlib
import pkgutil
import re
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cryloop_platform.errors import UserError, unknown

UNNAMED = "unnamed "  # goes before a name that only a saved file gave, so that it never runs
_NAME = re.compile(rf"({UNNAMED})?(.+\.py|[\w.]+):[^\W\d][\w.]*")


class UnusableCode(UserError):
    """The user's code was not named, fails, or is not what a model was trained with."""


def is_code(name: str) -> bool:
    """Returns whether a setting's value names code."""
    return bool(_NAME.fullmatch(name))


def without_folder(name: str) -> str:
    """Returns "net.py:Net" for "/home/me/net.py:Net", and any name that is not code as it is."""
    return Path(name.removeprefix(UNNAMED)).name if is_code(name) else name


def code_file(name: str) -> Path | None:
    """Returns the file in a name of code, or None for a module or for any other name."""
    place = name.rpartition(":")[0]
    return Path(place).expanduser() if is_code(name) and place.endswith(".py") else None


@dataclass(frozen=True)
class OwnCode:
    """A name with its file's content at one moment, so that a later edit changes no running job."""

    name: str
    source: bytes = field(repr=False)  # empty for a module

    @classmethod
    def read(cls, name: str, setting: str) -> "OwnCode":
        """Reads the code that `setting` names, and runs none of it."""
        if name.startswith(UNNAMED):
            raise UnusableCode(
                f"This needs the code {without_folder(name)}, and cryloop runs only code that "
                f"you name.\nIf you trust it, name it with its path, as in --set {setting}="
                f"{without_folder(name)}, or in a project's cryloop.yaml."
            )
        if not is_code(name):
            raise UnusableCode(f"Name the code for {setting} as file.py:name or module:name.")
        file = code_file(name)
        try:
            return cls(name, file.read_bytes() if file else b"")
        except OSError as error:
            raise UnusableCode(
                f"Cannot load {without_folder(name)} from {file}: {error.strerror}. "
                f"Give its path in {setting}."
            ) from error

    def __str__(self) -> str:
        return without_folder(self.name)

    @property
    def digest(self) -> str:
        """A value that changes with an edit of the file, and not with a move."""
        return hashlib.sha256(str(self).encode() + self.source).hexdigest()[:16]

    def load(self) -> Any:
        """Runs the file, once for each content, and returns the function or class that is named."""
        attribute = self.name.rpartition(":")[2]
        with self.blamed():
            if not (file := code_file(self.name)):
                found = pkgutil.resolve_name(self.name)
            else:
                names = vars(_module(file.absolute(), self.source))
                if attribute not in names:
                    public = [name for name in names if not name.startswith("_")]
                    raise UnusableCode(f"Cannot load {self}. {unknown('name', attribute, public)}")
                found = names[attribute]
        if not callable(found):
            raise UnusableCode(f"{self} must be a function or a class.")
        return found

    @contextmanager
    def blamed(self, hint: str = "") -> Iterator[None]:
        """Turns an error inside the block into one line that says where in the user's file."""
        try:
            yield
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            file = code_file(self.name)
            lines = [
                frame.lineno
                for frame in traceback.extract_tb(error.__traceback__)
                if file and frame.filename == str(file.absolute())
            ]
            where = f" in line {lines[-1]}" if lines else ""
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}".rstrip(". ")
            raise UnusableCode(f"{self} failed{where}. {cause}. {hint}".strip()) from error


# An encoder is looked up many times in one job, which an edit meanwhile must not split between two
# versions. Reading the settings, and starting a round, clear this.
read_once = functools.cache(OwnCode.read)


@functools.lru_cache(8)
def _module(file: Path, source: bytes) -> types.ModuleType:
    """Runs `source` as a module, which may import those beside its file."""
    module = types.ModuleType(f"cryloop_own_{hashlib.sha256(bytes(file)).hexdigest()[:8]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    sys.path.append(str(file.parent))
    try:
        exec(compile(source, file, "exec"), vars(module))
    finally:
        sys.path.remove(str(file.parent))
    return module
