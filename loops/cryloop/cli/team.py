"""Commands about annotators, and about the classes that they choose from."""

from pathlib import Path
from typing import Annotated

import typer

from cryloop.cli.options import Commands, Common, table, with_common
from cryloop.report.messages import many

team = Commands("See how each annotator does; invite, remove or set aside one.")
classes = Commands("Add or rename a class. No answer is lost.")
Email = Annotated[str, typer.Argument(help="The address of their Label Studio account.")]


@team.callback(invoke_without_command=True, no_args_is_help=False)
@with_common
def overview(common: Common, context: typer.Context) -> None:
    if context.invoked_subcommand:
        context.default_map = {
            context.invoked_subcommand: vars(common)
        }  # `team -p DIR invite` works too
        return
    report = common.project().team()
    rows = [
        (
            row["annotator"] + " (set aside)" * row["set_aside"],
            row["answers"],
            row["median_seconds"] and round(row["median_seconds"]),
            row["estimated_accuracy"],
            f"{row['gold_accuracy']:.2f} of {row['gold_answers']}" if row["gold_answers"] else None,
            ", ".join(
                "{label} as {answer} ({count})".format(**slip) for slip in row["confusions"][:3]
            ),
        )
        for row in report["annotators"]
    ]
    alpha = (
        "not known until tasks are answered twice"
        if report["alpha"] is None
        else f"{report['alpha']:.2f}"
    )
    header = ("annotator", "answers", "median s", "estimated accuracy", "gold", "confusions")
    common.show(
        report,
        f"{table(header, rows)}\nKrippendorff's alpha: {alpha}. Awaiting adjudication: {report['disputed']}.",
    )


@team.command()
def gold(
    common: Common,
    manifest: Annotated[
        Path, typer.Argument(help="Rows of path and label, and optionally start and end.")
    ],
) -> None:
    """Name clips whose label is certain, to be mixed into the queue unmarked."""
    from cryloop.workspace.team import name_gold

    count = name_gold(common.project(), manifest)
    common.show(
        {"gold": count}, f"{many(count, 'gold task')} will be mixed into the coming rounds."
    )


@team.command()
def adjudicator(common: Common, email: Email) -> None:
    """Name the one whose word is final in the adjudication queue."""
    from cryloop.workspace.team import name_adjudicator

    name_adjudicator(common.project(), email)
    common.show({"adjudicator": email}, f"{email} now adjudicates.")


@team.command()
def invite(common: Common) -> None:
    """Print the link with which an annotator signs up."""
    from cryloop_labeling.studio.connect import open_studio

    project = common.project()
    with open_studio(project.folder, project.store, project.settings) as (studio, server):
        link = studio.client.invitation()
    common.show(
        {"invitation": link}, link + "\nIt works while `cryloop run` is going." * bool(server)
    )


@team.command()
def remove(common: Common, email: Email) -> None:
    """End an annotator's access. Their answers stay."""
    from cryloop_labeling.studio.connect import open_studio

    project = common.project()
    with open_studio(project.folder, project.store, project.settings) as (studio, _):
        project.store.answers.record(studio.pull())
        studio.client.remove(email)
    common.show(
        {"removed": email},
        f"{email} has no access any more. The old invitation is void; `cryloop team invite` prints the new one.",
    )


@team.command()
def set_aside(common: Common, email: Email) -> None:
    """Stop counting an annotator's answers, and ask others."""
    from cryloop.workspace.team import set_aside

    set_aside(common.project(), email)
    common.show(
        {"set_aside": email},
        f"The answers of {email} count for nothing until `cryloop team bring-back`.",
    )


@team.command()
def bring_back(common: Common, email: Email) -> None:
    """Count an annotator's answers again."""
    from cryloop.workspace.team import set_aside

    set_aside(common.project(), email, aside=False)
    common.show({"brought_back": email}, f"The answers of {email} count again.")


@classes.command()
def add(common: Common, name: str) -> None:
    """Add a class."""
    from cryloop.workspace.team import add_class

    add_class(project := common.project(), name)
    common.show({"classes": project.classes}, f"The classes are {', '.join(project.classes)}.")


@classes.command()
def rename(common: Common, old: str, new: str) -> None:
    """Rename a class."""
    from cryloop.workspace.team import rename_class

    rename_class(project := common.project(), old, new)
    common.show({"classes": project.classes}, f"The classes are {', '.join(project.classes)}.")
