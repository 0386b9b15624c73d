"""Writes docs/python-reference.md from the commands and the docstrings: python docs/reference.py"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import typer

import cryloop
from cryloop.cli import app

PAGE = Path(__file__).with_name("python-reference.md")
# The calls that are not named as their command is, with _ for a space or a hyphen.
RENAMED = {
    "classes add": "add_class",
    "classes remove": "remove_class",
    "classes rename": "rename_class",
    "demo": "run_demo",
    "infants merge": "merge_infants",
    "infants rename": "rename_infant",
    "monitor": "listen",
    "sources withdraw": "withdraw_source",
    "team adjudicator": "name_adjudicator",
    "team bring-back": "bring_back",
    "team gold": "name_gold",
    "team invite": "invite",
    "team remove": "remove_annotator",
    "team set-aside": "set_aside",
}
_LEARNER = ("fit", "predict", "predict_proba", "score", "self_train", "embed", "held_out_proba")
_WIDTH = 110  # of a signature's lines


def commands(group: Any = None, above: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each command's words, such as "export model", with the command."""
    group = group or typer.main.get_command(app)
    for name, command in sorted(group.commands.items()):
        words = f"{above} {name}".strip()
        is_group = hasattr(command, "commands")
        if not is_group or command.invoke_without_command:
            yield words, command
        if is_group:
            yield from commands(command, words)


def call_of(words: str) -> tuple[str, Callable[..., Any]]:
    """Returns the name of a command's Python call, and the call."""
    name = RENAMED.get(words, re.sub("[ -]", "_", words))
    if name in cryloop.__all__ and name != "embed":  # that function needs no project
        return name, getattr(cryloop, name)
    return f"Project.{name}", getattr(cryloop.Project, name)


def _signature(name: str, call: Callable[..., Any]) -> str:
    signature = inspect.signature(call)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    plain = signature.replace(parameters=parameters, return_annotation=signature.empty)
    return textwrap.fill(f"{name}{plain}", _WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def _section(title: str, body: str) -> str:
    body = textwrap.dedent(body)
    if title == "Example":
        return f"```python\n{body.replace('>>> ', '')}\n```"
    if title not in ("Args", "Attributes"):
        return f"**{title}:** {' '.join(body.split())}"
    lines = [f"| {'Argument' if title == 'Args' else 'Attribute'} | Meaning |", "|---|---|"]
    for entry in re.split(r"\n(?=\S)", body):
        names, _, meaning = " ".join(entry.split()).replace("|", "\\|").partition(": ")
        lines.append(f"| `{names.replace(', ', '`, `')}` | {meaning} |")
    return "\n".join(lines)


def _entry(name: str, call: Callable[..., Any]) -> str:
    parts = [f"### `{name}`", f"```python\n{_signature(name, call)}\n```"]
    for paragraph in (inspect.getdoc(call) or "").split("\n\n"):
        section = re.fullmatch(r"(\w+):\n(.*)", paragraph, re.DOTALL)
        parts.append(_section(*section.groups()) if section else paragraph)
    return "\n\n".join(parts)


def public_calls() -> dict[str, dict[str, Callable[..., Any]]]:
    """Returns all that the reference describes, by heading and then by name."""
    exported = {name: getattr(cryloop, name) for name in cryloop.__all__}
    methods = [name for name in vars(cryloop.Project) if not name.startswith("_")]
    return {
        "Functions": {name: call for name, call in exported.items() if inspect.isfunction(call)},
        "Projects": {"Project": cryloop.Project}
        | {f"Project.{name}": getattr(cryloop.Project, name) for name in methods},
        "The estimator": {"Learner": cryloop.Learner}
        | {f"Learner.{name}": getattr(cryloop.Learner, name) for name in _LEARNER},
        "Results": {"Result.to_frame": cryloop.Result.to_frame},
    }


def page() -> str:
    """Returns the text of the reference."""
    rows = ["| Command | Call |", "|---|---|"]
    for words, _ in commands():
        name, _ = call_of(words)
        rows.append(f"| `cryloop {words}` | [`{name}`](#{name.replace('.', '').lower()}) |")
    parts = [
        "# Python reference",
        "Every name here is imported from `cryloop`. [Python](python.md) shows how they work "
        "together.\n`python docs/reference.py` writes this page from the docstrings.",
        "## Commands and their calls",
        "\n".join(rows),
    ]
    for heading, calls in public_calls().items():
        parts += [f"## {heading}", *(_entry(name, call) for name, call in calls.items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
