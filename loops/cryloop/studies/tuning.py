"""`tune`: a search over settings, scored at the end on infants that had no say in it."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np

from cryloop.report.experiment_runs import add_tuning, study_run
from cryloop.results import Result
from cryloop.rounds.runner import versions
from cryloop.studies import cross_validation
from cryloop.studies.results import Tuning
from cryloop.studies.study import Study, load_study, study_settings, study_source
from cryloop.workspace.ingest import Source
from cryloop_platform.config.loading import commented_yaml, load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.errors import UserError, needs_extra
from cryloop_platform.evaluation.classification import balanced_accuracy, score
from cryloop_platform.system.arguments import Count, Manifest, Overrides, Place, Within, checked
from cryloop_platform.system.cluster import map_jobs
from cryloop_platform.system.progress import say

# Trials drawn before any is scored. It is fixed, so that a cluster finds what one machine would.
_AT_ONCE = 4
_FINAL_FOLDS = 4  # one of this many is kept out of the search, for the final score
_ENOUGH_TESTED = 0.2  # share of infants from which a project's test infants are such a fold


def _with(settings: Settings, values: dict[str, str]) -> Settings:
    return load_settings(settings, overrides=[f"{key}={value}" for key, value in values.items()])


def _tried(
    labelled: Labelled, classes: int, settings: Settings, folds: np.ndarray, values: dict[str, str]
) -> float:
    scored = cross_validation.out_of_fold(
        labelled, classes, _with(settings, values), folds
    ).scored()
    return balanced_accuracy(scored.y, scored.proba.argmax(1))


def _final_rows(study: Study, seed: int) -> np.ndarray:
    """Returns the rows that have no say in the search, and score its winner.

    A project's test infants are always among them. If they are few, a fold of others joins them.
    """
    infants, is_labelled = study.labelled.corpus.infants, study.labelled.y >= 0
    everyone = len(np.unique(infants[is_labelled]))
    tested = len(np.unique(infants[is_labelled & study.is_project_test]))
    is_final = study.is_project_test
    if study.has_split or tested < _ENOUGH_TESTED * everyone:
        is_final = is_final | (cross_validation.by_infant(study, _FINAL_FOLDS, seed) == 0)
    if is_final[is_labelled].all():
        raise UserError(
            "Every labelled infant of the manifest is a test infant, so none may choose settings. "
            "Add labels of training infants."
        )
    return is_final


@checked
def tune(
    manifest: Manifest | Source,
    preset: Place | None = None,
    trials: Count | None = None,
    folds: Annotated[int, Within(2)] = 3,
    out: Place = "tuning",
    overrides: Overrides = (),
    project: Place | None = None,
    ray: str | None = None,
    *,
    infant_from: str | None = None,
    label_from: str | None = None,
    infants: Manifest | None = None,
    columns: Mapping[str, str] | None = None,
    tiers: Sequence[str] = (),
) -> Result:
    """Searches the values under the setting `search`, and writes the best as a preset.

    Args:
        manifest: A table of labelled audio, a DataFrame or a folder.
        preset: The name or the file of the preset to start from.
        trials: How many points Optuna samples; by default the whole grid is tried.
        folds: How many folds by infant score each trial.
        out: The folder for best.yaml and tuning.json.
        overrides: Settings, as a dictionary or as key=value texts.
        project: The folder of a project that lends its settings. Its test infants have no say.
        ray: The address of a Ray cluster to run the trials on.
        infant_from, label_from, infants, columns, tiers: How to read it, as in `Project.ingest`.

    Returns:
        A `Tuning`. Its table has a row for each trial.
    """
    source = study_source(manifest, infant_from, label_from, infants, columns, tiers)
    with needs_extra("tune"):
        import optuna
    settings = study_settings(project, preset, overrides)
    out = Path(out)
    if not settings.search or not all(settings.search.values()):
        raise UserError(
            "There is nothing to search. "
            "Name values, such as --set 'search.training.rate=[0.001, 0.0001]'."
        )
    for key, values in settings.search.items():
        if key.startswith(
            ("clips", "cohort.merge", "cohort.exclude", "cohort.ranges", "classes", "level")
        ):
            raise UserError(f"{key} decides which clips there are, so it cannot be searched.")
        for value in values:
            _with(settings, {key: value})
    study = load_study(source, settings, out, project)
    is_final = _final_rows(study, settings.seed)
    choosing = study.labelled[~is_final]
    never_test = study.never_test[~is_final]
    if study.has_split:  # all that is left is the training split, which the folds must divide
        never_test = np.zeros_like(never_test)
    inner = cross_validation.grouped_folds(choosing, never_test, folds, settings.seed)
    work = functools.partial(_tried, choosing, len(study.classes), settings, inner)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    search = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=settings.seed, constant_liar=True),
    )
    space = {
        key: optuna.distributions.CategoricalDistribution(values)
        for key, values in settings.search.items()
    }
    size = math.prod(map(len, settings.search.values()))
    if trials is None or trials >= size:
        trials = size
        for point in np.ndindex(*map(len, settings.search.values())):
            search.enqueue_trial(
                {
                    key: values[at]
                    for (key, values), at in zip(settings.search.items(), point, strict=True)
                }
            )
    data = study.labelled, study.classes
    with study_run("tune", out, project, {"": settings}, data, folds=folds, trials=trials) as run:
        for done in range(0, trials, _AT_ONCE):
            asked = [search.ask(space) for _ in range(min(_AT_ONCE, trials - done))]  # type: ignore[arg-type]
            for trial, reached in zip(
                asked, map_jobs(work, [trial.params for trial in asked], ray), strict=True
            ):
                search.tell(trial, reached)
                say(f"Trial {trial.number + 1} of {trials}: {reached:.3f} with {trial.params}")

        best = _with(settings, search.best_params)
        final = cross_validation.out_of_fold(
            study.labelled,
            len(study.classes),
            best,
            np.where(is_final, 0, cross_validation.ALWAYS_TRAINED),
        )
        final_score = score(final.scored(), study.classes)
        tried = [(_with(settings, trial.params), trial.value) for trial in search.trials]
        add_tuning(run, tried, best, final_score)
    result: Tuning = {
        "best": search.best_params,
        "score": final_score,
        "trials": [
            {"settings": trial.params, "search_score": trial.value} for trial in search.trials
        ],
        "choosing_infants": len(np.unique(choosing.corpus.infants)),
        "preset": str(out / "best.yaml"),
    }
    (out / "best.yaml").write_text(
        commented_yaml(best.model_copy(update={"search": {}, "classes": []})), "utf-8"
    )
    (out / "tuning.json").write_text(
        json.dumps({**result, "seed": settings.seed, "versions": versions()}, indent=1)
    )
    rows = [{**one["settings"], "search_score": one["search_score"]} for one in result["trials"]]
    return Result(result, trials=rows)
