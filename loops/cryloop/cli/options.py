"""The options that all commands take, and how they print."""

import functools
import inspect
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from cryloop.project import Project

Folder = Annotated[Path, typer.Option("--project", "-p", help="The project's folder.")]
Preset = Annotated[
    str | None,
    typer.Option(
        "--preset",
        metavar="NAME|FILE",
        help="Settings to lay over the project's; see `cryloop presets`.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as selection.batch=10."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
InfantFrom = Annotated[
    str | None, typer.Option(metavar="folder|file|REGEX", help="How to tell who was recorded.")
]
LabelFrom = Annotated[
    str | None, typer.Option(metavar="folder|REGEX", help="How to tell a file's label.")
]
Infants = Annotated[
    Path | None,
    typer.Option(
        metavar="TABLE", help="A table with one row an infant: its diagnosis and other columns."
    ),
]
Only = Annotated[
    str | None,
    typer.Option(metavar="LABELS", help="Keep only spans with these labels, such as EXP."),
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=HEADER",
        help="A table's own header for path, infant, label, split, start or end. Repeat for more.",
    ),
]
Tier = Annotated[
    list[str] | None,
    typer.Option(
        "--tier", metavar="NAME", help="Read only this tier of annotation files. Repeat for more."
    ),
]
Embeddings = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Your own vectors, one for each row: .npy, or .npz with paths."
    ),
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")
]
Target = Annotated[
    str | None, typer.Option(metavar="CLASS", help="The class to detect. Default: cry.")
]
HERE = Path()


@dataclass(frozen=True)
class Common:
    """The options that every command takes."""

    folder: Folder = HERE
    preset: Preset = None
    overrides: Overrides = None
    as_json: AsJson = False

    @property
    def layers(self) -> tuple[str | None, list[str]]:
        """The preset and the overrides, in the order that `load_settings` takes them."""
        return self.preset, self.overrides or []

    def project(self) -> "Project":
        """Opens the project in the folder, with the preset and the overrides laid over it."""
        from cryloop.project import Project

        return Project(self.folder, *self.layers)

    def show(self, result: Any, words: Callable[[Any], str] | str) -> None:
        """Prints `result` as JSON if that was asked for, and otherwise `words` or its result."""
        if self.as_json:
            text = json.dumps(result)
        elif isinstance(words, str):
            text = words
        else:
            text = words(result)
        # A file's name or a label may hold characters that a terminal would obey.
        safe = "".join(sign if sign.isprintable() or sign == "\n" else "?" for sign in text)
        print(safe, flush=True)


def with_common(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `Common` in place of the command's first parameter.

    Where a command has a parameter of the same name, its own is used.
    """
    _, *own = inspect.signature(command).parameters.values()
    common = [
        field
        for name, field in inspect.signature(Common).parameters.items()
        if name not in {p.name for p in own}
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        # Imported here, so that `--help` does not wait for Rich.
        from cryloop_platform.system.progress import log_to_console_only

        log_to_console_only()
        command(Common(**{field.name: given.pop(field.name) for field in common}), **given)

    run.__signature__ = inspect.Signature(own + common)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + common}
    return run


class Commands(typer.Typer):
    """A group of commands, each of which takes the common options."""

    def __init__(self, description: str = "") -> None:
        # Plain help: drawing it with Rich would take longer than all the rest.
        super().__init__(
            help=description,
            no_args_is_help=True,
            add_completion=False,
            rich_markup_mode=None,
            pretty_exceptions_enable=False,
        )

    def command(self, *names: Any, **options: Any) -> Callable[..., Any]:
        register = super().command(*names, **options)
        return lambda command: register(with_common(command))


def columns_of(options: list[str] | None) -> dict[str, str]:
    """Returns the headers that `--column` options give, by cryloop's names for the columns."""
    from cryloop_platform.io.tables.columns import parse_columns

    return parse_columns(options or ())


def listed(text: str | None) -> list[str]:
    """Splits an option's value at its commas."""
    return [part.strip() for part in text.split(",")] if text else []


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Returns plain text in aligned columns, with three decimals for floats and "-" for None."""
    cells = [list(header)] + [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row in cells:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)
