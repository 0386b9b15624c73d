"""The options that all commands take, and how they print."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from cryloop.project import Project

Folder = Annotated[Path, typer.Option("--project", "-p", help="The project's folder.")]
Preset = Annotated[
    str | None,
    typer.Option("--preset", metavar="NAME|FILE", help="Settings to lay over the project's; see `cryloop presets`."),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as selection.batch=10.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
InfantFrom = Annotated[str | None, typer.Option(metavar="folder|file|REGEX", help="How to tell who was recorded.")]
LabelFrom = Annotated[str | None, typer.Option(metavar="folder|REGEX", help="How to tell a file's label.")]
Infants = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="A table with one row an infant: its diagnosis and other columns.")
]
Only = Annotated[str | None, typer.Option(metavar="LABELS", help="Keep only spans with these labels, such as EXP.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Ray cluster.")]
Target = Annotated[str | None, typer.Option(metavar="CLASS", help="The class to detect. Default: cry.")]
HERE = Path()


def group(description: str) -> typer.Typer:
    # Plain help: drawing it with Rich would take longer than all the rest.
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def opened(folder: Path, preset: str | None = None, overrides: list[str] | None = None) -> "Project":
    from cryloop.project import Project

    return Project(folder, preset, overrides or ())


def listed(text: str | None) -> list[str]:
    return [part.strip() for part in text.split(",")] if text else []


def show(result: Any, as_json: bool, words: Callable[[Any], str] | str) -> None:
    text = json.dumps(result) if as_json else words if isinstance(words, str) else words(result)
    # A file's name or a label may hold characters that a terminal would obey.
    print("".join(character if character.isprintable() or character == "\n" else "?" for character in text), flush=True)


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    cells = [
        list(header),
        *(
            ["-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
            for row in rows
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells
    )
