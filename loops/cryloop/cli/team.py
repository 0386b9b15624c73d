"""Commands about annotators, and about the classes that they choose from."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cryloop.cli.options import Column, Commands, Common, columns_of, table, with_common
from cryloop.report.messages import many

if TYPE_CHECKING:
    from cryloop_labeling.quality import AnnotatorReport

team = Commands("See how each annotator does; invite, remove or set aside one.")
classes = Commands("Add, rename or remove a class. No answer is lost.")
Email = Annotated[str, typer.Argument(help="The address of their Label Studio account.")]

_HEADER = ("annotator", "answers", "skips", "median s", "estimated accuracy", "gold", "confusions")
_CONFUSIONS_SHOWN = 3  # for each annotator; --json has them all


@team.callback(invoke_without_command=True, no_args_is_help=False)
@with_common
def overview(common: Common, context: typer.Context) -> None:
    """See how each annotator does; invite, remove or set aside one."""
    if context.invoked_subcommand:
        # This makes `team -p DIR invite` work as `team invite -p DIR` does.
        context.default_map = {context.invoked_subcommand: vars(common)}
        return
    report = common.project().team()
    alpha = "not known until tasks are answered twice"
    if report["alpha"] is not None:
        alpha = f"{report['alpha']:.2f}"
    lines = [
        table(_HEADER, [_cells(row) for row in report["annotators"]]),
        f"Krippendorff's alpha: {alpha}. Awaiting adjudication: {report['disputed']}.",
    ]
    if report["adjudicator"]:
        lines.append(f"Adjudicator: {report['adjudicator']}.")
    common.show(report, "\n".join(lines))


def _cells(row: "AnnotatorReport") -> tuple[object, ...]:
    confusions = [
        "{label} as {answer} ({count})".format(**confusion)
        for confusion in row["confusions"][:_CONFUSIONS_SHOWN]
    ]
    return (
        f"{row['annotator']} (set aside)" if row["set_aside"] else row["annotator"],
        row["answers"],
        row["skips"],
        None if row["median_seconds"] is None else round(row["median_seconds"]),
        row["estimated_accuracy"],
        f"{row['gold_accuracy']:.2f} of {row['gold_answers']}" if row["gold_answers"] else None,
        ", ".join(confusions),
    )


@team.command()
def gold(
    common: Common,
    manifest: Annotated[
        Path, typer.Argument(help="Rows of path and label, and optionally start and end.")
    ],
    column: Column = None,
) -> None:
    """Name clips whose label is certain, to be mixed into the queue unmarked."""
    count = common.project().name_gold(manifest, columns_of(column))["gold"]
    common.show(
        {"gold": count}, f"{many(count, 'gold task')} will be mixed into the coming rounds."
    )


@team.command()
def adjudicator(common: Common, email: Email) -> None:
    """Name the one whose word is final in the adjudication queue."""
    address = common.project().name_adjudicator(email)["adjudicator"]
    common.show({"adjudicator": address}, f"{address} now adjudicates. Earlier rulings stand.")


@team.command()
def invite(
    common: Common,
    email: Annotated[
        str | None,
        typer.Argument(help="Someone who was removed or lost their password, to set a new one."),
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Void all earlier links first.")] = False,
) -> None:
    """Print the link with which an annotator signs up."""
    project = common.project()
    link = project.invite(email, new)["invitation"]
    is_own_server = not project.settings.studio.url
    text = f"{link}\nIt works while `cryloop run` is going." if is_own_server else link
    common.show({"invitation": link}, text)


@team.command()
def remove(common: Common, email: Email) -> None:
    """End an annotator's access. Their answers stay."""
    address = common.project().remove_annotator(email)["removed"]
    common.show(
        {"removed": address},
        f"{address} is off the team, and their answers still count. The old invitation is void; "
        "`cryloop team invite` prints the new one.",
    )


@team.command()
def set_aside(common: Common, email: Email) -> None:
    """Stop counting an annotator's answers, and ask others."""
    common.show(
        common.project().set_aside(email),
        f"The answers of {email} count for nothing until `cryloop team bring-back`.",
    )


@team.command()
def bring_back(common: Common, email: Email) -> None:
    """Count an annotator's answers again."""
    common.show(common.project().bring_back(email), f"The answers of {email} count again.")


@classes.command()
def add(common: Common, name: str) -> None:
    """Add a class."""
    common.show(common.project().add_class(name), _classes)


@classes.command()
def rename(common: Common, old: str, new: str) -> None:
    """Rename a class."""
    common.show(common.project().rename_class(old, new), _classes)


@classes.command("remove")
def remove_a_class(common: Common, name: str) -> None:
    """Remove a class that no file and no answer uses."""
    common.show(common.project().remove_class(name), _classes)


def _classes(result: dict[str, Any]) -> str:
    return f"The classes are {', '.join(result['classes'])}."
