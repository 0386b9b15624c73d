"""Commands about who was recorded."""

from typing import Annotated, Any

import typer

from cryloop.cli.options import Commands, Common, table, with_common
from cryloop.report import infant_messages
from cryloop.report.messages import many

infants = Commands("See who was recorded; merge or rename ids. No answer is lost.")
Id = Annotated[str, typer.Argument(metavar="A", help="An infant's id.")]


@infants.callback(invoke_without_command=True, no_args_is_help=False)
@with_common
def overview(common: Common, context: typer.Context) -> None:
    if context.invoked_subcommand:
        # So that `infants -p DIR merge A B` works too.
        context.default_map = {context.invoked_subcommand: vars(common)}
        return
    common.show(common.project().infants(), _listing)


@infants.command()
def merge(
    common: Common,
    infant: Id,
    into: Annotated[str, typer.Argument(metavar="B", help="The id that stays.")],
) -> None:
    """Say that A is the infant B. If either was a training infant, B is one."""
    result = common.project().merge_infants(infant, into)
    merged = f"{infant} is now {result['infant']}, with {many(result['recordings'], 'recording')}"
    split = f" in the {result['split']} split" if result["split"] else ""
    lines = [f"{merged}{split}.", *infant_messages.marked(result["models_marked"])]
    if len(result["diagnoses"]) > 1:
        diagnoses = " and ".join(result["diagnoses"])
        lines.append(f"Its sources call it {diagnoses}. Correct them, and ingest again.")
    common.show(result, "\n".join(lines))


@infants.command()
def rename(
    common: Common,
    infant: Id,
    new_id: Annotated[str, typer.Argument(metavar="B", help="Its new id.")],
) -> None:
    """Call the infant A by the id B. Sources that say A still find it."""
    result = common.project().rename_infant(infant, new_id)
    common.show(result, f"{infant} is now {result['infant']}.")


def _listing(result: dict[str, Any]) -> str:
    if not result["infants"]:
        return "The project has no infants yet. Add recordings with `cryloop ingest SOURCE`."
    header = ("infant", "split", "recordings", "clips", "such as", "")
    rows = [
        (*(row[name] for name in header[:4]), ", ".join(row["examples"]), _notes(row))
        for row in result["infants"]
    ]
    repeats = infant_messages.repeats(result["repeats"], most=None)
    marked = infant_messages.marked(result["models_marked"])
    return "\n".join([table(header, rows), *repeats, *marked])


def _notes(row: dict[str, Any]) -> str:
    notes = [f"formerly {name}" for name in row["former_ids"]]
    if row["excluded"]:
        notes.append(f"excluded as {row['excluded']}")
    return "; ".join(notes)
