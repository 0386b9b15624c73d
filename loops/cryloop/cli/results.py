"""Commands that read a project, keep it safe, or take its results elsewhere."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cryloop.cli.options import Commands, Common, Only, Target, listed, table
from cryloop.report import gate_messages, messages
from cryloop.report.messages import many

app = Commands()
export = Commands("Take the labels, the audio, the predictions or the model elsewhere.")
Out = Annotated[Path, typer.Option(metavar="PATH")]
Round = Annotated[
    str | None, typer.Option(metavar="NUMBER|NAME", help="Whose model. Default: the latest.")
]


@app.command()
def report(
    common: Common,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: report.html in the project.")
    ] = None,
    simulation: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Add the curves of this simulation.")
    ] = None,
) -> None:
    """Write one HTML file that shows what the labels bought."""
    result = common.project().report(out, simulation)
    common.show(result, f"Wrote {result['report']}. {result['advice']['text']}")


@app.command()
def similar(
    common: Common,
    file: Annotated[Path, typer.Argument(help="The example: any audio file.")],
    n: Annotated[int, typer.Option("--count", "-n", min=1)] = 10,
    queue: Annotated[
        bool, typer.Option("--queue", help="Put the unlabelled ones at the head of the queue.")
    ] = False,
) -> None:
    """Find the clips that sound most like an example."""
    result = common.project().similar(file, n, queue)
    columns = ("similarity", "label", "start", "end", "path")
    rows = [
        (clip["similarity"], clip["label"], clip["start"], clip["end"], clip["path"])
        for clip in result["clips"]
    ]
    words = table(columns, rows)
    if queue:
        words += f"\nQueued {many(result['queued'], 'task')}; `cryloop run` serves them first."
    common.show(result, words)


@export.command()
def labels(
    common: Common,
    out: Out,
    format: Annotated[
        str,
        typer.Option(
            metavar="csv|wavesurfer|audacity|praat|elan", help="All but csv write a folder."
        ),
    ] = "csv",
    only: Only = None,
) -> None:
    """Write the labels, with each infant and its split."""
    result = common.project().export_labels(out, format, listed(only))
    lines = [f"Wrote {many(result['labels'], 'label')} to {out}."]
    for reason, count in result["left_out"].items():
        lines.append(f"Left out {many(count, 'label')}: {reason}.")
    if result["removed"]:
        lines.append(f"Removed {many(len(result['removed']), 'earlier file')}, now out of date.")
    common.show(result, "\n".join(lines))


@export.command()
def model(
    common: Common,
    out: Out,
    onnx: Annotated[
        bool, typer.Option("--onnx", help="Also write a graph that runs without torch.")
    ] = False,
    false_alarms_per_hour: Annotated[
        float | None, typer.Option(min=0, metavar="X", help="Set the threshold for this rate.")
    ] = None,
    target: Target = None,
    round: Round = None,
) -> None:
    """Write a model and its card to one folder."""
    result = common.project().export_model(out, onnx, false_alarms_per_hour, target, round)
    score = messages.in_words(result["score"])
    words = f"Wrote the model of round {result['round']} to {out}: {score}."
    if result["gate"]:
        words += f"\n{gate_messages.gated(result['gate'])}"
    if result["detection"]:
        words += f"\n{messages.detected(result['detection'])}"
    common.show(result, words)


@export.command()
def predictions(common: Common, out: Out, round: Round = None) -> None:
    """Write each clip's guess and confidence, and whether it was pseudo-labelled."""
    result = common.project().export_predictions(out, round)
    rows = result["predictions"]
    common.show(
        result,
        f"Wrote the guesses of round {result['round']} for {many(len(rows), 'clip')} to {out}; "
        f"{sum(row['pseudo_labelled'] for row in rows):,} of them were pseudo-labelled.",
    )


@export.command()
def dataset(common: Common, out: Out) -> None:
    """Write the labelled clips with their audio, for Hugging Face's audiofolder."""
    result = common.project().export_dataset(out)
    splits = [
        f"{sum(own['labels'].values()):,} {split} clips of {many(own['infants'], 'infant')}"
        for split, own in result["splits"].items()
    ]
    lines = [f"Wrote {' and '.join(splits)} to {out}.", f"Content hash: {result['sha256']}"]
    if result["too_short"]:
        lines.append(f"Left out {many(result['too_short'], 'region')} shorter than 40 ms.")
    common.show(result, "\n".join(lines))


@app.command()
def backup(
    common: Common,
    out: Annotated[
        str | None,  # a Path would lose the closing slash
        typer.Option(
            metavar="PATH",
            help="A file, or a folder: one that exists, or NAME/. Default: the project's backups/.",
        ),
    ] = None,
) -> None:
    """Copy what cannot be rebuilt: settings, splits, answers, tasks and rounds."""
    result = common.project().backup(out)
    common.show(result, f"Wrote {result['backup']}. `cryloop restore` brings it back.")


@app.command()
def restore(common: Common, backup: Path) -> None:
    """Bring back a backup. A store that is already there is set aside."""
    from cryloop.project import Project

    common.show(Project.restore(backup, common.folder).status(), messages.status)


@app.command()
def forget(common: Common, infant: str) -> None:
    """Erase an infant for good, when consent is withdrawn."""
    common.show(common.project().forget(infant), _forgotten)


def _forgotten(result: dict[str, Any]) -> str:
    clips, tasks = many(result["clips"], "clip"), many(result["tasks"], "task")
    lines = [f"Erased {clips} and {tasks}, with all vectors and answers."]
    if result["tasks_left_in_label_studio"]:
        lines.append(
            "Label Studio could not be reached; the next `cryloop run` deletes those tasks there."
        )
    if result["models_marked"]:
        rounds = ", ".join(map(str, result["models_marked"]))
        lines.append(f"Deleted the models of rounds {rounds}. `cryloop train` makes a clean one.")
    if result["encoders_deleted"]:
        lines.append("Deleted the adapted encoders that heard it. `cryloop adapt` makes a new one.")
    if names := ", ".join(result["same_sound_under"]):
        lines.append(f"The same sound lies under {names}. If that is this infant, forget it too.")
    if names := ", ".join(result["in_paths_of"]):
        lines.append(
            f"Files of {names} bear this id in their paths, and were kept. "
            "If they are this infant's, give them an id of their own, and forget that too."
        )
    untouched = [
        *result["source_files"],
        *(path for path in result["backups_and_exports"] if path not in result["cleaned"]),
        *(f"on your Label Studio's disk: {pattern}" for pattern in result["files_on_your_server"]),
    ]
    lists = {
        "Deleted these, which could not be cleaned:": result["deleted"],
        "Took the infant out of these, but not out of copies that you made:": result["cleaned"],
        "Label Studio still serves these. Forget again with the token that uploaded them:": result[
            "excerpts_still_served"
        ],
        "cryloop did not touch these, which may still hold the infant:": untouched,
    }
    for heading, paths in lists.items():
        if paths:
            lines += [heading, *(f"  {path}" for path in paths)]
    return "\n".join(lines)
