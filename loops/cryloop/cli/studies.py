"""Commands that work on a manifest with known labels."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cryloop.cli.shared import (
    HERE,
    AsJson,
    Folder,
    InfantFrom,
    Infants,
    LabelFrom,
    Overrides,
    Preset,
    Ray,
    group,
    listed,
    show,
    table,
)

app = group("")
Manifest = Annotated[
    Path, typer.Argument(help="A manifest with labels, or a folder with --infant-from and --label-from.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where results go.")]


@app.command()
def simulate(
    manifest: Manifest,
    strategies: Annotated[
        str | None, typer.Option(metavar="A,B", help="Default: default. Random is always run too.")
    ] = None,
    pseudo: Annotated[
        str | None, typer.Option(metavar="A,B", help="Pseudo-labelling methods. Default: default,none.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1)] = 20,
    batch: Annotated[int, typer.Option(min=1, help="Labels a round.")] = 10,
    budget: Annotated[int, typer.Option(min=1, help="Labels in all.")] = 200,
    out: Out = Path("simulation"),
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    infants: Infants = None,
    ray: Ray = None,
    folder: Folder = HERE,
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Replay known labels as the annotator, and compare strategies."""
    from cryloop.intake import Source
    from cryloop.studies.simulation import simulate

    source = Source(manifest, infant_from, label_from, infants=infants)
    result = simulate(
        source, listed(strategies), listed(pseudo), seeds, batch, budget, out, preset, overrides or (), folder, ray
    )
    rows = [
        (
            arm["strategy"],
            arm["pseudo"],
            arm["mean"][-1],
            arm["area"],
            f"{arm['labels_to_target']:.0f}" if arm["labels_to_target"] else "not reached",
            _saving(arm),
        )
        for arm in result["arms"]
    ]
    header = (
        "strategy",
        "pseudo",
        f"at {result['labels'][-1]} labels",
        "area",
        f"labels to {result['target']:.3f}",
        "saving (95% over seeds)",
    )
    footer = (
        f"Balanced accuracy on unseen infants; {result['all_labels']:.3f} with all labels, "
        f"{result['chance']:.3f} by chance. See {out / 'report.html'}."
    )
    show(result, as_json, f"{table(header, rows)}\n{footer}")


def _saving(arm: dict[str, Any]) -> str | None:
    return arm["saving"] and "{}{:.1f}x ({:.1f} to {:.1f})".format(
        "over " * arm["saving_is_bound"], arm["saving"], *arm["saving_interval"]
    )


@app.command()
def evaluate(
    manifest: Manifest,
    presets: Annotated[
        list[str] | None, typer.Option("--preset", metavar="NAME|FILE", help="Give several to compare them.")
    ] = None,
    protocol: Annotated[
        str, typer.Option(metavar="infant|segment|both", help="segment is the papers' split, and is inflated.")
    ] = "infant",
    folds: int = 5,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Also score each subgroup.")] = None,
    hold_out: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Test on each site in turn, trained on the others.")
    ] = None,
    out: Out = Path("evaluation"),
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    infants: Infants = None,
    folder: Folder = HERE,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate presets by infant, or use the manifest's split."""
    from cryloop.intake import Source
    from cryloop.studies.evaluation import evaluate

    names = [name for given in presets or () for name in listed(given)]
    source = Source(manifest, infant_from, label_from, infants=infants)
    show(
        evaluate(source, names, protocol, folds, by or (), hold_out, out, overrides or (), folder), as_json, _evaluated
    )


def _score_row(names: tuple[str, ...], score: dict[str, Any]) -> tuple[Any, ...]:
    infants = "/".join(map(str, score["infants"].values()))
    if score["balanced_accuracy"] is None:
        return (*names, "too few infants", *[None] * 5, infants)
    means = [sum(score[name].values()) / len(score[name]) for name in ("precision", "f1")]
    baseline = score["majority_baseline"]["accuracy"]
    return (
        *names,
        score["balanced_accuracy"],
        "{:.3f} to {:.3f}".format(*score["interval"]),
        score["accuracy"],
        baseline,
        *means,
        infants,
    )


def _evaluated(result: dict[str, Any]) -> str:
    rows, notes = [], []
    for preset, by_protocol in result["presets"].items():
        for protocol, score in by_protocol.items():
            split = "segment (inflated)" if score["inflated"] else result["hold_out"] or protocol
            rows += [_score_row((preset, split, unit), score[f"by_{unit[:-1]}"]) for unit in ("clips", "infants")]
            for column, groups in score["subgroups"].items():
                rows += [_score_row((preset, split, f"{column}={value}"), group) for value, group in groups.items()]
            if "inflation" in score:
                notes.append(
                    f"{preset}: splitting by segment changes balanced accuracy by {score['inflation']:+.3f}, "
                    "since the model has then heard its test infants."
                )
            if top := sorted(score.get("importances", {}).items(), key=lambda item: -item[1])[:5]:
                notes.append(
                    f"{preset}: most important features: " + ", ".join(f"{name} {share:.0%}" for name, share in top)
                )
    notes += [
        "{preset} minus {against}: {difference:+.3f} (95% interval {interval[0]:+.3f} to {interval[1]:+.3f})".format(
            **row
        )
        for row in result["comparisons"]
    ]
    notes += [
        f"Beware: {column} alone predicts the label (balanced accuracy {score['balanced_accuracy']:.3f}), "
        "so a model may be learning it."
        for column, score in result["metadata_alone"].items()
        if score["predicts_label"]
    ]
    header = (
        "preset",
        "split by",
        "scored on",
        "balanced accuracy",
        "95% interval",
        "accuracy",
        "majority",
        "precision",
        "F1",
        "infants",
    )
    chance = 1 / len(result["classes"])
    classes = f"Classes: {'/'.join(result['classes'])}. Balanced accuracy is mean recall; chance is {chance:.3f}."
    return "\n".join([table(header, rows), classes, *notes, f"Pictures, folds and predictions are in {result['out']}."])


@app.command()
def tune(
    manifest: Manifest,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Sample this many points; by default the whole grid is tried.")
    ] = None,
    folds: Annotated[int, typer.Option(min=2)] = 3,
    out: Out = Path("tuning"),
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    infants: Infants = None,
    ray: Ray = None,
    folder: Folder = HERE,
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Search the values under the setting `search`."""
    from cryloop.intake import Source
    from cryloop.studies.tuning import tune
    from cryloop_platform.scores import in_words

    result = tune(
        Source(manifest, infant_from, label_from, infants=infants),
        preset,
        trials,
        folds,
        out,
        overrides or (),
        folder,
        ray,
    )
    best = ", ".join(f"{key}={value}" for key, value in result["best"].items())
    show(
        result,
        as_json,
        f"Best: {best}\nOn infants that had no say in the choice: {in_words(result['score'])}\n"
        f"Use it with --preset {result['preset']}",
    )
