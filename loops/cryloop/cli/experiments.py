"""Commands that list and compare a project's models, and send their runs to W&B."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cryloop.cli.options import Commands, Common, table
from cryloop.report.messages import in_words, many, scored_by

if TYPE_CHECKING:
    from cryloop.rounds.comparison import Comparison, Listed

app = Commands()
_REFERENCE = "A round's number or name. NAME:0 is its model before self-training."


@app.command()
def rounds(common: Common) -> None:
    """List the rounds' models, scored on today's test labels."""
    result = common.project().rounds()
    header = ("round", "name", "model", "self-training", "labels", "balanced accuracy")
    rows = [
        (one["round"], one["name"], one["model"], _method(one), one["labels"], _figure(one))
        for one in result["rounds"]
    ]
    common.show(
        result, table(header, rows) if rows else "No models yet. `cryloop train` makes one."
    )


@app.command()
def compare(
    common: Common,
    first: Annotated[str, typer.Argument(metavar="A", help=_REFERENCE)],
    second: Annotated[str, typer.Argument(metavar="B", help="The model to measure it against.")],
) -> None:
    """Compare two models on the same test infants, with a paired interval."""
    common.show(common.project().compare(first, second), _compared)


@app.command()
def sync(
    common: Common,
    place: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FOLDER]", help="A project, or a study's --out. Default: the project."
        ),
    ] = None,
) -> None:
    """Upload to W&B what it lacks of a project's or a study's runs."""
    from cryloop.standalone import sync

    result = sync(place, *common.layers, common.folder)
    common.show(result, f"W&B is up to date with {many(result['runs'], 'run')}.")


def _method(model: "Listed") -> str:
    is_repeated = model["generation"] > 1 and model["method"] != "none"
    return f"{model['method']}, {model['generation']} times" if is_repeated else model["method"]


def _figure(model: "Listed") -> str | None:
    score = model["score"]
    if not score or score["balanced_accuracy"] is None:
        return None
    low, high = score["interval"]
    return f"{score['balanced_accuracy']:.3f} ({low:.3f} to {high:.3f}) {scored_by(score)}"


def _compared(result: "Comparison") -> str:
    lines = []
    for letter, model in (("A", result["first"]), ("B", result["second"])):
        assert model["score"]
        name = f" ({model['name']})" if model["name"] else ""
        lines.append(
            f"{letter} is round {model['round']}{name}: {model['model']} on "
            f"{many(model['labels'], 'label')}, self-training {_method(model)}."
        )
        lines.append(f"  {in_words(model['score'])}")
    if result["difference"] is None or not result["interval"]:
        return "\n".join([*lines, "There are too few test labels to compare them."])
    low, high = result["interval"]
    if low == high == 0:
        return "\n".join([*lines, "A and B give the very same probabilities."])
    if low > 0:
        verdict = "A is better."
    elif high < 0:
        verdict = "B is better."
    else:
        verdict = "These test infants do not tell them apart."
    lines.append(
        f"A minus B, by {result['unit']}: {result['difference']:+z.3f} "
        f"(paired 95% interval {low:+z.3f} to {high:+z.3f}). {verdict}"
    )
    return "\n".join(lines)
