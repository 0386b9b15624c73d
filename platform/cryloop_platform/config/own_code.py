"""The settings that may name code, and the rule that only the user's own word runs it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cryloop_platform.config.settings import Settings
from cryloop_platform.system.own_code import UNNAMED, code_file, is_code, without_folder

CODE_SETTINGS = (("model", "network"), ("encoder", "name"), ("selection", "strategy"))


def code_in(values: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Yields the section, the key and the name of each piece of code in unchecked settings."""
    for section, key in CODE_SETTINGS:
        group = values.get(section)
        name = group.get(key) if isinstance(group, dict) else None
        if isinstance(name, str) and is_code(name):
            yield section, key, name


def anchored(layer: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Returns a layer of settings with whole paths for the code files that are found from `folder`.

    A layer that names a network of the user's own also asks for a network, unless it says not.
    """
    layer = dict(layer)
    for section, key, name in code_in(layer):
        if (file := code_file(name)) and (folder / file).is_file():
            whole = f"{(folder / file).absolute()}:{name.rpartition(':')[2]}"
            layer[section] = layer[section] | {key: whole}
        if section == "model":
            layer[section] = {"kind": "network"} | layer[section]
    return layer


def relative_to(settings: Settings, folder: Path) -> Settings:
    """Returns settings to be saved in `folder`, in which code that lies there moves with it."""
    return _renamed(settings, lambda _, __, name: name.removeprefix(f"{folder.absolute()}/"))


def as_named(saved: Settings, named: Settings | None, is_checked: bool = False) -> Settings:
    """Returns settings from a saved file, in which no code can run but what the user has named.

    Args:
        saved: Those of a model or a round, which may have come from anyone.
        named: Those that the user gave for this command.
        is_checked: Whether the code's output will be checked, so that its file may be another.
    """

    def identity(name: str) -> str:
        return name.rpartition(":")[2] if is_checked else without_folder(name)

    def allowed(section: str, key: str, name: str) -> str:
        given = getattr(getattr(named, section), key) if named else ""
        if is_code(given) and identity(given) == identity(name):
            return given
        return UNNAMED + name.removeprefix(UNNAMED)

    return _renamed(saved, allowed)


def _renamed(settings: Settings, rename: Callable[[str, str, str], str]) -> Settings:
    renamed = settings.model_copy(deep=True)
    for section, key, name in code_in(settings.model_dump()):
        setattr(getattr(renamed, section), key, rename(section, key, name))
    return renamed
