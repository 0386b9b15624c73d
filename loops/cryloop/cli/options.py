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
        return self.preset, self.overrides or []

    def project(self) -> "Project":
        from cryloop.project import Project

        return Project(self.folder, *self.layers)

    def show(self, result: Any, words: Callable[[Any], str] | str) -> None:
        text = (
            json.dumps(result)
            if self.as_json
            else words
            if isinstance(words, str)
            else words(result)
        )
        # A file's name or a label may hold characters that a terminal would obey.
        print(
            "".join(sign if sign.isprintable() or sign == "\n" else "?" for sign in text),
            flush=True,
        )


def with_common(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `Common` in place of the command's first parameter. The command's own names win."""
    _, *own = inspect.signature(command).parameters.values()
    common = [
        field
        for name, field in inspect.signature(Common).parameters.items()
        if name not in {p.name for p in own}
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(Common(**{field.name: given.pop(field.name) for field in common}), **given)

    run.__signature__ = inspect.Signature(own + common)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + common}
    return run


class Commands(typer.Typer):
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


def listed(text: str | None) -> list[str]:
    return [part.strip() for part in text.split(",")] if text else []


def table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    cells = [
        list(header),
        *(
            [
                "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
                for cell in row
            ]
            for row in rows
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )
