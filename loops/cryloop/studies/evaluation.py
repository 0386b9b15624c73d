"""`evaluate`: cross-validation by infant, with all that is needed to publish it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models.registry import make_model
from cryloop.report.experiment_runs import add_evaluation, study_run
from cryloop.report.messages import many
from cryloop.results import Result, score_columns
from cryloop.studies import scoring
from cryloop.studies.design import PROTOCOLS, Design, seed_of_repeat
from cryloop.studies.project_study import project_study
from cryloop.studies.publication.folder import write_results
from cryloop.studies.results import Evaluation, ProtocolScore
from cryloop.studies.runs import Run, permutation_test, run_repeats
from cryloop.studies.study import Study, load_study, study_settings, study_source
from cryloop.studies.subgroups import Groups, groups_by, metadata_alone
from cryloop.workspace.core import project_in
from cryloop.workspace.ingest import Source
from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.classification import mean_difference
from cryloop_platform.system.arguments import (
    Manifest,
    Overrides,
    Place,
    Places,
    assignments,
    checked,
)
from cryloop_platform.system.files import private_folder
from cryloop_platform.system.progress import say

_SPECIFICITY = 0.9  # at which a sensitivity is given, unless another is asked for
_NAME = re.compile(r"\w[\w .-]{0,63}")  # that a user may give to a preset
_SHAPES_A_STUDY = {"classes", "level", "clips", "cohort"}  # the settings that reading depends on


@checked
def evaluate(
    manifest: Manifest | Source | None = None,
    presets: Places | Mapping[str, Place | Mapping[str, Any]] = (),
    protocol: str = "infant",
    folds: int = 5,
    by: Sequence[str] = (),
    hold_out: str | None = None,
    out: str | Path = "evaluation",
    overrides: Overrides = (),
    project: str | Path | None = None,
    *,
    repeats: int | None = None,
    positive: str | None = None,
    prevalence: float | None = None,
    specificity: float | None = None,
    permutations: int = 0,
    cross_validate: bool = False,
    infant_from: str | None = None,
    label_from: str | None = None,
    infants: Manifest | None = None,
    columns: Mapping[str, str] | None = None,
    tiers: Sequence[str] = (),
) -> Result:
    """Cross-validates presets on the same folds, and writes what a paper needs of that.

    Args:
        manifest: A table of labelled audio, a DataFrame or a folder. If it has a split, that is
            the only fold. With no manifest, the project is evaluated.
        presets: The names or files of the presets. Later ones are compared with the first.
            A dictionary gives each a name of your own, and a preset or a dictionary of settings.
        protocol: "infant", "segment" (the papers' own, which inflates scores) or "both".
        folds: How many folds to make.
        by: Columns, each of whose values is also scored alone. Measurements are binned.
        hold_out: A column, such as the site, each of whose values makes one fold.
        out: The folder for the results, which replace earlier ones there.
        overrides: Settings for all presets, as a dictionary or as key=value texts.
        project: The folder of a project, which lends its settings to a manifest.
        repeats: How many draws of the folds to average. Default: up to 20, where that is cheap.
        positive: The class for which to give sensitivity, specificity and predictive values.
        prevalence: Its share where the test would be used. Default: its share in the study.
        specificity: To fix on training infants, for a second sensitivity. Default: 0.9. 0: none.
        permutations: How many shuffles of the labels among infants to test the score against.
        cross_validate: Whether to leave a project's test infants out, and draw folds of the rest.
        infant_from, label_from, infants, columns, tiers: How to read it, as in `Project.ingest`.

    Returns:
        An `Evaluation`. Its table has a row for each preset and protocol.
    """
    source = study_source(manifest, infant_from, label_from, infants, columns, tiers)
    if positive and specificity is None:
        specificity = _SPECIFICITY
    design = Design(
        protocol, folds, repeats, hold_out, positive, prevalence, specificity, permutations
    )
    if not source.path and source != Source(None):
        raise UserError("Those options say how to read a manifest or a folder, so name one.")
    if source.path and cross_validate:
        raise UserError(
            "--cross-validate is for a project. `--column split=` ignores a manifest's split."
        )
    out = Path(out)
    candidates = _candidates(presets, project, list(overrides))
    for settings in candidates.values():
        make_model(settings, 2)  # a mistake in the last preset should not wait for the first
    if source.path:
        studies = _of_manifest(source, candidates, out, project)
    else:
        studies = _of_project(project, candidates, out, not (cross_validate or hold_out))
    first = next(iter(studies.values()))
    data = first.labelled, first.classes
    with study_run("evaluate", out, project, candidates, data, protocol=protocol) as logged:
        result, runs = _evaluated(studies, candidates, design, by, out)
        add_evaluation(logged, result, write_results(out, result, runs))
    rows = [
        {"preset": name, "protocol": split, "inflated": score["inflated"], **score_columns(score)}
        for name, scores in result["presets"].items()
        for split, score in scores.items()
    ]
    return Result(result, scores=rows)


def _candidates(
    presets: Sequence[Place] | Mapping[str, Any], project: Place | None, overrides: list[str]
) -> dict[str, Settings]:
    """Returns the settings of each preset, by its name."""
    if not isinstance(presets, Mapping) or not presets:
        presets = _named(list(presets))
    elif odd := [name for name in presets if not _NAME.fullmatch(name)]:
        raise UserError(f"{odd[0]!r} will name files, so use only letters, digits and . _ -")
    candidates = {}
    for name, preset in presets.items():
        if isinstance(preset, Mapping):
            candidates[name] = study_settings(project, None, [*assignments(preset), *overrides])
        else:
            candidates[name] = study_settings(project, preset, overrides)
    return candidates


def _named(presets: Sequence[str | Path]) -> dict[str, str | Path]:
    """Names each preset by its file, with its folder and then a number where that is needed."""
    given = list({Path(preset): preset for preset in presets}.items())
    stems = Counter(path.stem.casefold() for path, _ in given)
    named: dict[str, str | Path] = {}
    uses: Counter[str] = Counter()
    for path, preset in given:
        name = path.stem
        if path.suffix and stems[name.casefold()] > 1:
            name = f"{path.resolve().parent.name}-{name}"
        uses[name.casefold()] += 1
        use = uses[name.casefold()]
        named[name if use == 1 else f"{name}-{use}"] = preset
    return named or {"default": ""}


def _of_manifest(
    manifest: Source,
    candidates: Mapping[str, Settings],
    out: Path,
    project: str | Path | None,
) -> dict[str, Study]:
    """Returns each preset's study. The manifest is read once for presets that read it alike."""
    read: dict[str, Study] = {}
    studies = {}
    for name, settings in candidates.items():
        shape = settings.model_dump_json(include=_SHAPES_A_STUDY)
        if shape not in read:
            read[shape] = load_study(manifest, settings, out, project)
        studies[name] = read[shape]
    return studies


def _of_project(
    folder: str | Path | None,
    candidates: Mapping[str, Settings],
    out: Path,
    keeps_test_infants: bool,
) -> dict[str, Study]:
    project = project_in(folder)
    if not project:
        raise UserError("Name a manifest, as in `cryloop evaluate MANIFEST`, or a project with -p.")
    studies = {
        name: project_study(project, settings, keeps_test_infants)
        for name, settings in candidates.items()
    }
    project.note_export(private_folder(out))
    if len(studies) > 1 and next(iter(studies.values())).has_split:
        say("To choose a preset, add --cross-validate, so that the test infants have no say.")
    return studies


def _evaluated(
    studies: Mapping[str, Study],
    candidates: Mapping[str, Settings],
    design: Design,
    by: Sequence[str],
    out: Path,
) -> tuple[Evaluation, dict[str, dict[str, Run]]]:
    """Returns the result, and the run of each preset under each protocol."""
    for study in studies.values():
        design.check(study)
    columns = {
        name: {column: groups_by(study, column) for column in by} for name, study in studies.items()
    }
    baseline, *others = candidates
    seed = candidates[baseline].seed
    repeats = min(design.repeats_for(studies[name], candidates[name]) for name in candidates)
    runs: dict[str, dict[str, Run]] = {name: {} for name in candidates}
    scores = {}
    for name, settings in candidates.items():
        for protocol in PROTOCOLS[design.protocol]:
            split = design.hold_out if design.hold_out and protocol == "infant" else protocol
            say(f"Evaluating {name}, split by {split}, {many(repeats, 'time')}.")
            runs[name][protocol] = run_repeats(
                studies[name], settings, design, protocol, seed, repeats
            )
        scores[name] = _scores(runs[name], design, columns[name])

    protocol = PROTOCOLS[design.protocol][0]
    main = {name: by_protocol[protocol] for name, by_protocol in runs.items()}
    first = main[baseline]
    paired = [name for name in others if scoring.can_be_paired(main[name], first)]
    positive = design.positive_id(first.study)
    seeds = [seed_of_repeat(seed, repeat) for repeat in range(repeats)]
    draws = [design.draw_folds(first.study, "infant", own) for own in seeds]
    result = Evaluation(
        presets=scores,
        comparisons=[
            scoring.compare((name, baseline), main[name], first, design)
            for name in paired
            if scores[name][protocol]["balanced_accuracy"] is not None
        ],
        not_compared=[name for name in others if name not in paired],
        metadata_alone=metadata_alone(first.study, draws),
        cohorts={name: scoring.cohort_of(run) for name, run in main.items()},
        classes=first.study.classes,
        positive=None if positive is None else first.study.classes[positive],
        validation=design.validation(first.study),
        folds=len(np.unique(first.repeats[0].folds[first.repeats[0].tested])),
        repeats=repeats,
        hold_out=design.hold_out,
        out=str(out),
    )
    if "infant" in scores[baseline]:
        result["infant"] = scores[baseline]["infant"]
    if "segment" in scores[baseline]:
        result["segment"] = scores[baseline]["segment"]
    return result, runs


def _scores(
    runs: Mapping[str, Run], design: Design, columns: Mapping[str, Groups]
) -> dict[str, ProtocolScore]:
    """Returns one preset's score under each protocol that it was run with."""
    scores = {protocol: scoring.score_run(run, design, columns) for protocol, run in runs.items()}
    honest = scores["infant"]["balanced_accuracy"] if "infant" in scores else None
    if honest is None:
        return scores
    if design.permutations:
        test = permutation_test(runs["infant"], honest, design.permutations)
        scores["infant"]["permutation"] = test
    if "segment" in runs:
        inflation = mean_difference(runs["segment"].scored(), runs["infant"].scored())
        scores["segment"]["inflation"] = inflation["difference"]
        scores["segment"]["inflation_interval"] = inflation["interval"]
    return scores
