"""Commands that work on a manifest with known labels."""

from pathlib import Path
from typing import Annotated

import typer

from cryloop.cli.options import (
    Column,
    Commands,
    Common,
    InfantFrom,
    Infants,
    LabelFrom,
    Ray,
    Tier,
    columns_of,
    listed,
)
from cryloop.cli.tables import evaluated, simulated
from cryloop.report.messages import in_words

app = Commands()
Manifest = Annotated[
    Path,
    typer.Argument(help="A manifest with labels, or a folder with --infant-from and --label-from."),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where results go.")]


@app.command()
def simulate(
    common: Common,
    manifest: Manifest,
    strategies: Annotated[
        str | None, typer.Option(metavar="A,B", help="Default: default. Random is always run too.")
    ] = None,
    pseudo: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Pseudo-labelling methods. Default: default,none."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1)] = 20,
    batch: Annotated[int, typer.Option(min=1, help="Labels a round.")] = 10,
    budget: Annotated[int, typer.Option(min=1, help="Labels in all.")] = 200,
    out: Out = Path("simulation"),
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    infants: Infants = None,
    column: Column = None,
    tier: Tier = None,
    ray: Ray = None,
) -> None:
    """Replay known labels as the annotator, and compare strategies."""
    from cryloop.studies.simulation import simulate

    result = simulate(
        manifest,
        listed(strategies),
        listed(pseudo),
        seeds,
        batch,
        budget,
        out,
        *common.layers,
        common.folder,
        ray,
        infant_from=infant_from,
        label_from=label_from,
        infants=infants,
        columns=columns_of(column),
        tiers=tier or (),
    )
    common.show(result, simulated)


@app.command()
def evaluate(
    common: Common,
    manifest: Annotated[
        Path | None,
        typer.Argument(
            help="A manifest with labels, or a folder with --infant-from and --label-from. "
            "Default: the project."
        ),
    ] = None,
    preset: Annotated[
        list[str] | None,
        typer.Option("--preset", metavar="NAME|FILE", help="Give several to compare them."),
    ] = None,
    protocol: Annotated[
        str,
        typer.Option(
            metavar="infant|segment|both", help="segment is the papers' split, and is inflated."
        ),
    ] = "infant",
    folds: int = 5,
    repeats: Annotated[
        int | None,
        typer.Option(help="Draws of the folds to average. Default: up to 20, where that is cheap."),
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="Add sensitivity, specificity and predictive values."),
    ] = None,
    prevalence: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="For the predictive values. Default: the study's."),
    ] = None,
    specificity: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="To fix on training folds. Default: 0.9; 0 leaves that out."
        ),
    ] = None,
    permutations: Annotated[
        int, typer.Option(help="Test the score against this many shuffles of infants' labels.")
    ] = 0,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Also score each subgroup. Numbers are binned."),
    ] = None,
    hold_out: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Test on each site in turn, trained on the others."),
    ] = None,
    cross_validate: Annotated[
        bool,
        typer.Option(
            "--cross-validate", help="In a project, leave the test infants out and draw folds."
        ),
    ] = False,
    out: Out = Path("evaluation"),
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    infants: Infants = None,
    column: Column = None,
    tier: Tier = None,
) -> None:
    """Cross-validate presets by infant, or use the split of a manifest or a project."""
    from cryloop.studies.evaluation import evaluate

    result = evaluate(
        manifest,
        [name for given in preset or () for name in listed(given)],
        protocol,
        folds,
        by or (),
        hold_out,
        out,
        common.overrides or (),
        common.folder,
        repeats=repeats,
        positive=positive,
        prevalence=prevalence,
        specificity=specificity,
        permutations=permutations,
        cross_validate=cross_validate,
        infant_from=infant_from,
        label_from=label_from,
        infants=infants,
        columns=columns_of(column),
        tiers=tier or (),
    )
    common.show(result, evaluated)


@app.command()
def tune(
    common: Common,
    manifest: Manifest,
    trials: Annotated[
        int | None,
        typer.Option(min=1, help="Sample this many points; by default the whole grid is tried."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2)] = 3,
    out: Out = Path("tuning"),
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    infants: Infants = None,
    column: Column = None,
    tier: Tier = None,
    ray: Ray = None,
) -> None:
    """Search the values under the setting `search`."""
    from cryloop.studies.tuning import tune

    result = tune(
        manifest,
        common.preset,
        trials,
        folds,
        out,
        common.overrides or (),
        common.folder,
        ray,
        infant_from=infant_from,
        label_from=label_from,
        infants=infants,
        columns=columns_of(column),
        tiers=tier or (),
    )
    best = ", ".join(f"{key}={value}" for key, value in result["best"].items())
    common.show(
        result,
        f"Best: {best}\nOn infants that had no say in the choice: {in_words(result['score'])}\n"
        f"Use it with --preset {result['preset']}",
    )
