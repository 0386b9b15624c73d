"""Settings from YAML: the project's file, then a preset, then `--set`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic import ValidationError

from cryloop_platform.config.own_code import anchored, relative_to
from cryloop_platform.config.settings import Section, Settings
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.system.files import atomic_write, read_text
from cryloop_platform.system.own_code import read_once

MAX_BYTES = 2**20  # of one settings file
MAX_DEPTH = 10  # of nested lists and mappings
# A wheel holds the presets inside the package, and a checkout holds them in configs/.
_INSTALLED = Path(__file__).parents[1] / "presets"
PRESETS = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[3] / "configs"


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to type, so that classes called `no` or `007` stay what
    they are.
    """

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _parse(text: str, origin: object) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
                raise UserError(
                    f"{origin}: "
                    f"settings may nest {MAX_DEPTH} deep at most, and use no YAML aliases."
                )
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from error


def read_layer(path: Path) -> dict[str, Any]:
    """Returns the settings in a YAML file, unchecked, laid over the preset that it `extends`."""
    layer = _parse(read_text(path, MAX_BYTES), path) or {}
    if not isinstance(layer, dict):
        raise UserError(f"{path} must hold settings as `key: value` lines.")
    layer = anchored(layer, path.parent)
    base = layer.pop("extends", None)
    return _merged(read_layer(_named_preset(base)), layer) if base else layer


def preset_names() -> list[str]:
    """Returns the names that `--preset` accepts."""
    return sorted(path.stem for path in PRESETS.glob("[!_]*.yaml"))


def _named_preset(name: str) -> Path:
    if not (path := PRESETS / f"{name}.yaml").is_file():
        raise unknown("preset", name, preset_names())
    return path


def _merged(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = _merged(base[key], value)
        elif value is not None or not isinstance(base.get(key), dict):
            result[key] = value
    return result


def _override(assignment: str) -> dict[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise UserError(f"--set takes key=value, such as selection.batch=10, not {assignment!r}.")
    value = _parse(text, f"--set {key}")
    for part in reversed(key.strip().split(".", 1)):
        value = {part: value}
    return value


def _keys(section: Section, prefix: str = "") -> Iterator[str]:
    for name, value in section:
        yield prefix + name
        if isinstance(value, Section):
            yield from _keys(value, f"{name}.")


def load_settings(
    base: Path | Settings | None = None,
    preset: str | Path | None = None,
    overrides: Iterable[str] = (),
    **values: Any,
) -> Settings:
    """Merges settings over the defaults and checks them. Each argument wins over those before it.

    Args:
        base: A project's settings, or their file.
        preset: A preset's name, or a YAML file.
        overrides: Assignments such as "selection.batch=10".
        values: Settings by top-level key. Those that are None are left out.

    Raises:
        UserError: A setting is unknown or has a wrong value.
    """
    read_once.cache_clear()
    layers = []
    if isinstance(base, Path):
        layers.append(read_layer(base))
    elif base:
        layers.append(base.model_dump(mode="json"))
    if preset:
        is_file = Path(preset).suffix in (".yaml", ".yml")
        layers.append(read_layer(Path(preset) if is_file else _named_preset(str(preset))))
    layers += [
        *map(_override, overrides),
        {key: value for key, value in values.items() if value is not None},
    ]
    merged = Settings().model_dump(mode="json")
    for layer in layers:
        merged = _merged(merged, anchored(layer, Path()))
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise unknown("setting", key, _keys(Settings())) from error
        raise UserError(
            f"Setting {key or 'classes'}: {first['msg'].removeprefix('Value error, ')}."
        ) from error


def write_settings(path: Path, settings: Settings) -> None:
    """Writes a settings file, whole or not at all."""
    with atomic_write(path) as partial:
        partial.write_text(commented_yaml(relative_to(settings, path.parent)), "utf-8")


def commented_yaml(settings: Settings) -> str:
    """Returns the text of a settings file, with every setting and its explanation.

    Those at their default are commented out, so that they follow upgrades.
    """

    def lines(section: Section, defaults: Section, indent: str) -> Iterator[str]:
        values = section.model_dump(mode="json")
        for name, value in section:
            if isinstance(value, Section):
                yield f"\n{name}:"
                yield from lines(value, getattr(defaults, name), "  ")
            else:
                mark = "# " if value == getattr(defaults, name) else ""
                yield f"{indent}## {type(section).model_fields[name].description}"
                yield f"{indent}{mark}{name}: {json.dumps(values[name], ensure_ascii=False)}"

    header = "## cryloop settings. To change one, take away its single # and edit the value."
    return "\n".join([header, "", *lines(settings, Settings(), "")]) + "\n"
