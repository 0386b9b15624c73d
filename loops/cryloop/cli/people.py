"""Commands about annotators, and about the classes that they choose from."""

from pathlib import Path
from typing import Annotated

import typer

from cryloop.cli.shared import HERE, AsJson, Folder, Overrides, Preset, group, opened, show, table

team = group("See how each annotator does; invite, remove or set aside one.")
classes = group("Add or rename a class. No answer is lost.")
Email = Annotated[str, typer.Argument(help="The address of their Label Studio account.")]


@team.callback(invoke_without_command=True, no_args_is_help=False)
def overview(
    context: typer.Context,
    folder: Folder = HERE,
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"folder": folder}}  # `team -p DIR invite` works too
        return
    report = opened(folder, preset, overrides).team()
    rows = [
        (
            row["annotator"] + " (set aside)" * row["set_aside"],
            row["answers"],
            row["median_seconds"] and round(row["median_seconds"]),
            row["estimated_accuracy"],
            f"{row['gold_accuracy']:.2f} of {row['gold_answers']}" if row["gold_answers"] else None,
            ", ".join("{label} as {answer} ({count})".format(**slip) for slip in row["confusions"][:3]),
        )
        for row in report["annotators"]
    ]
    alpha = "not known until tasks are answered twice" if report["alpha"] is None else f"{report['alpha']:.2f}"
    header = ("annotator", "answers", "median s", "estimated accuracy", "gold", "confusions")
    show(
        report,
        as_json,
        f"{table(header, rows)}\nKrippendorff's alpha: {alpha}. Awaiting adjudication: {report['disputed']}.",
    )


@team.command()
def gold(
    manifest: Annotated[Path, typer.Argument(help="Rows of path and label, and optionally start and end.")],
    folder: Folder = HERE,
    as_json: AsJson = False,
) -> None:
    """Name clips whose label is certain, to be mixed into the queue unmarked."""
    from cryloop.teamwork import name_gold

    count = name_gold(opened(folder), manifest)
    show({"gold": count}, as_json, f"{count} gold tasks will be mixed into the coming rounds.")


@team.command()
def adjudicator(email: Email, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Name the one whose word is final in the adjudication queue."""
    from cryloop.teamwork import name_adjudicator

    name_adjudicator(opened(folder), email)
    show({"adjudicator": email}, as_json, f"{email} now adjudicates.")


@team.command()
def invite(folder: Folder = HERE, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Print the link with which an annotator signs up."""
    from cryloop.live import open_studio

    with open_studio(opened(folder, None, overrides)) as (studio, server):
        link = studio.client.invitation()
    show({"invitation": link}, as_json, link + "\nIt works while `cryloop run` is going." * bool(server))


@team.command()
def remove(email: Email, folder: Folder = HERE, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """End an annotator's access. Their answers stay."""
    from cryloop.live import open_studio

    project = opened(folder, None, overrides)
    with open_studio(project) as (studio, _):
        project.store.record_answers(studio.pull())
        studio.client.remove(email)
    show(
        {"removed": email},
        as_json,
        f"{email} has no access any more. The old invitation is void; `cryloop team invite` prints the new one.",
    )


@team.command()
def set_aside(email: Email, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Stop counting an annotator's answers, and ask others."""
    from cryloop.teamwork import set_aside

    set_aside(opened(folder), email)
    show({"set_aside": email}, as_json, f"The answers of {email} count for nothing until `cryloop team bring-back`.")


@team.command()
def bring_back(email: Email, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Count an annotator's answers again."""
    from cryloop.teamwork import set_aside

    set_aside(opened(folder), email, aside=False)
    show({"brought_back": email}, as_json, f"The answers of {email} count again.")


@classes.command()
def add(name: str, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Add a class."""
    from cryloop.teamwork import add_class

    add_class(project := opened(folder), name)
    show({"classes": project.classes}, as_json, f"The classes are {', '.join(project.classes)}.")


@classes.command()
def rename(old: str, new: str, folder: Folder = HERE, as_json: AsJson = False) -> None:
    """Rename a class."""
    from cryloop.teamwork import rename_class

    rename_class(project := opened(folder), old, new)
    show({"classes": project.classes}, as_json, f"The classes are {', '.join(project.classes)}.")
