"""From a run's predictions to its figures, and to its paired difference from another run."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.metrics import roc_curve

from cryloop.studies.design import Design, unit_of_study
from cryloop.studies.results import (
    AtSpecificity,
    ClinicalScore,
    Cohort,
    Comparison,
    PredictiveValues,
    ProtocolScore,
    Roc,
)
from cryloop.studies.runs import Run
from cryloop.studies.subgroups import Groups
from cryloop_platform.evaluation import clinical
from cryloop_platform.evaluation.classification import (
    Scored,
    balanced_accuracy,
    calibration,
    mean_difference,
    mean_score,
)
from cryloop_platform.io.audio import RATE


def score_run(run: Run, design: Design, columns: Mapping[str, Groups]) -> ProtocolScore:
    """Returns all figures of a run, with a score for each subgroup of the `columns`."""
    classes, positive = run.study.classes, design.positive_id(run.study)
    scored = run.scored()
    subgroups = {
        column: {
            groups.names[group]: _clinical(run.scored(groups.of_row == group), classes, positive)
            for group in np.unique(groups.of_row[run.repeats[0].tested])
        }
        for column, groups in columns.items()
    }
    result: ProtocolScore = {
        **_clinical(scored, classes, positive),
        "inflated": run.protocol == "segment",
        "training_seconds": sum(repeat.training_s for repeat in run.repeats),
        "by_repeat": [],
        "by_clip": mean_score(run.scored_by_clip(), classes),
        "subgroups": subgroups,
    }
    if result["unit"] == "infant":
        result["by_infant"] = mean_score(scored, classes)
    fits = [fit for repeat in run.repeats for fit in repeat.importances]
    if fits and fits[0]:
        result["importances"] = {
            name: float(np.mean([fit.get(name, 0) for fit in fits])) for name in fits[0]
        }
    if result["balanced_accuracy"] is None:
        return result
    result["by_repeat"] = [balanced_accuracy(own.y, own.proba.argmax(1)) for own in scored]
    result["roc"] = {name: _roc(scored, class_id) for class_id, name in enumerate(classes)}
    if positive is not None:
        result["predictive_values"] = _predictive_values(scored, positive, design.prevalence)
        result["positive_calibration"] = calibration(*_pooled(scored, positive))
        if run.thresholds is not None and design.specificity:
            result["at_specificity"] = _at_specificity(run, positive, design.specificity)
    return result


def _auc_classes(classes: Sequence[str], positive: int | None) -> Sequence[int]:
    return range(len(classes)) if positive is None else [positive]


def _clinical(scored: Sequence[Scored], classes: list[str], positive: int | None) -> ClinicalScore:
    result: ClinicalScore = {**mean_score(scored, classes)}
    if result["balanced_accuracy"] is None:
        return result
    auc = clinical.auc(scored, _auc_classes(classes, positive))
    result["auc"], result["auc_interval"] = auc.value, auc.interval
    if positive is not None:
        caught, cleared = _rates(scored, positive)
        result["sensitivity"], result["sensitivity_interval"] = caught.value, caught.interval
        result["specificity"], result["specificity_interval"] = cleared.value, cleared.interval
    return result


def _rates(scored: Sequence[Scored], positive: int) -> tuple[clinical.Estimate, clinical.Estimate]:
    """Returns the sensitivity and the specificity of calling the likeliest class."""
    calls = np.array([repeat.proba.argmax(1) == positive for repeat in scored])
    return clinical.sensitivity_and_specificity(calls, scored[0], positive)


def _predictive_values(
    scored: Sequence[Scored], positive: int, stated: float | None
) -> PredictiveValues:
    prevalence = stated or float((scored[0].y == positive).mean())
    ppv, npv = clinical.predictive_values(*_rates(scored, positive), prevalence)
    return PredictiveValues(
        prevalence=prevalence,
        is_stated=stated is not None,
        ppv=ppv.value,
        ppv_interval=ppv.interval,
        npv=npv.value,
        npv_interval=npv.interval,
    )


def _at_specificity(run: Run, positive: int, target: float) -> AtSpecificity:
    sensitivity, specificity = clinical.sensitivity_and_specificity(
        run.calls(positive), run.scored()[0], positive
    )
    return AtSpecificity(
        target=target,
        sensitivity=sensitivity.value,
        sensitivity_interval=sensitivity.interval,
        specificity=specificity.value,
        specificity_interval=specificity.interval,
    )


def _pooled(scored: Sequence[Scored], class_id: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns a class's probability in every row of every repeat, and whether it is the label."""
    proba = np.concatenate([repeat.proba[:, class_id] for repeat in scored])
    return proba, np.tile(scored[0].y == class_id, len(scored))


def _roc(scored: Sequence[Scored], class_id: int) -> Roc:
    proba, is_class = _pooled(scored, class_id)
    false, true, _ = roc_curve(is_class, proba.round(3))
    return Roc(
        auc=clinical.auc(scored, [class_id]).value,
        false_positive=false.round(4).tolist(),
        true_positive=true.round(4).tolist(),
    )


def can_be_paired(first: Run, second: Run) -> bool:
    """Returns whether two runs score the same infants or labels, under the same classes."""
    return first.study.classes == second.study.classes and _subjects(first) == _subjects(second)


def _subjects(run: Run) -> list[tuple[str, str, int]]:
    """Returns the infant, the recording and the class of each scored row, in their order."""
    own, names = run.study.labelled, run.study.infant_names
    rows = np.flatnonzero(run.repeats[0].tested)
    if unit_of_study(run.study) == "infant":
        rows = rows[np.lexsort((np.array(names)[rows], own.corpus.infants[rows]))]
        firsts = rows[np.unique(own.corpus.infants[rows], return_index=True)[1]]
        return [(names[row], "", own.y[row]) for row in firsts]
    firsts = rows[np.unique(own.units[rows], return_index=True)[1]]
    return [(names[row], own.corpus.recording(row).hash, own.y[row]) for row in firsts]


def compare(names: tuple[str, str], first: Run, second: Run, design: Design) -> Comparison:
    """Returns by how much `first` beats `second`. They are called `names`, and can be paired."""
    own = first.scored()
    # Each study numbers its infants by itself.
    other = [repeat._replace(infants=own[0].infants) for repeat in second.scored()]
    classes = _auc_classes(first.study.classes, design.positive_id(first.study))
    auc = clinical.auc_difference(own, other, classes)
    return {
        "preset": names[0],
        "against": names[1],
        **mean_difference(own, other),
        "auc_difference": auc.value,
        "auc_interval": auc.interval,
    }


def cohort_of(run: Run) -> Cohort:
    """Returns how much labelled audio a run had, and of how many infants."""
    own = run.study.labelled
    known = own.y >= 0
    infants, clips = own.corpus.infants, own.corpus.clips[known]
    return Cohort(
        infants=len(np.unique(infants[known])),
        infants_by_class={
            name: len(np.unique(infants[own.y == class_id]))
            for class_id, name in enumerate(run.study.classes)
        },
        tested_infants=len(np.unique(infants[run.repeats[0].tested])),
        recordings=len(np.unique(clips["recording"])),
        clips=len(clips),
        seconds=float((clips["stop"] - clips["start"]).sum() / RATE),
        unlabelled_clips=int((~known).sum()),
    )
