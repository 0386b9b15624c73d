"""Commands on the sources that a project has ingested."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from cryloop.cli.options import Commands, Common, table, with_common
from cryloop.report import messages
from cryloop.report.messages import many

sources = Commands("See the files and folders that were ingested; withdraw one.")

_COLUMNS = ("path", "kind", "infants", "recordings", "labels")


@sources.callback(invoke_without_command=True, no_args_is_help=False)
@with_common
def overview(common: Common, context: typer.Context) -> None:
    """See the files and folders that were ingested; withdraw one."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: vars(common)}
        return
    common.show(common.project().sources(), _listing)


@sources.command()
def withdraw(
    common: Common,
    path: Annotated[Path, typer.Argument(help="As `cryloop sources` lists it. It may be gone.")],
) -> None:
    """Withdraw all that a source says. Answers and splits stay."""
    result = common.project().withdraw_source(path)
    lines = [f"{path} no longer counts. Ingesting it again brings it back."]
    if result["labels"]:
        lines.append(f"Other sources now give {many(result['labels'], 'label')} in its place.")
    common.show(result, "\n".join(lines + messages.corrections(result)))


def _listing(result: Mapping[str, Any]) -> str:
    if not result["sources"]:
        return "Nothing is ingested. Add recordings with `cryloop ingest SOURCE`."
    rows = [[source[name] for name in _COLUMNS] for source in result["sources"]]
    gone = [f"{source['path']} is gone." for source in result["sources"] if source["is_gone"]]
    return "\n".join([table(_COLUMNS, rows), *gone])
