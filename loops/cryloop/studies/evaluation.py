"""`evaluate`: cross-validation by infant, with all that is needed to publish it."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from cryloop.models.registry import make_model
from cryloop.report.html import evaluation_pictures
from cryloop.report.publish import publish_evaluation
from cryloop.rounds.runner import versions
from cryloop.studies import cross_validation
from cryloop.studies.cross_validation import OutOfFold
from cryloop.studies.results import Comparison, Evaluation, MetadataScore, ProtocolScore, Roc
from cryloop.studies.study import Study, load_study, study_settings
from cryloop.workspace.ingest import Source
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.classification import Scored, paired_difference, score
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import write_table
from cryloop_platform.store.results import Score
from cryloop_platform.system.progress import say

_PROTOCOLS = {"infant": ["infant"], "segment": ["segment"], "both": ["infant", "segment"]}
_MOST_VALUES = 50  # in a column of metadata; with more it is an id, not a category


def evaluate(
    manifest: str | Path | Source,
    presets: Sequence[str | Path] = (),
    protocol: str = "infant",
    folds: int = 5,
    by: Sequence[str] = (),
    hold_out: str | None = None,
    out: str | Path = "evaluation",
    overrides: Iterable[str] = (),
    project: str | Path | None = None,
) -> Evaluation:
    """Cross-validates presets on the same folds, and writes scores, predictions and pictures.

    Args:
        manifest: A table of labelled audio. If it has a split, that is the only fold.
        presets: The names or files of the presets. Later ones are compared with the first.
        protocol: "infant", "segment" (the papers' own, which inflates scores) or "both".
        folds: How many folds to make.
        by: Columns of the manifest, each of whose values is also scored alone.
        hold_out: A column, such as the site, each of whose values makes one fold.
        out: The folder for the results.
        overrides: Settings, each as key=value.
        project: The folder of a project that lends its settings.
    """
    if protocol not in _PROTOCOLS:
        raise unknown("protocol", protocol, _PROTOCOLS)
    if folds < 2:
        raise UserError("Cross-validation needs 2 folds or more.")
    out, overrides = Path(out), list(overrides)
    candidates = {
        Path(preset or "default").stem: study_settings(project, preset, overrides)
        for preset in presets or [""]
    }
    first = next(iter(candidates.values()))
    for settings in candidates.values():
        make_model(settings, 2)  # a mistake in the last preset should not wait for the first
    study = load_study(manifest, first, out, project)
    groups = {name: cross_validation.column(study, name) for name in by}
    honest = (
        cross_validation.by_site(study, hold_out)
        if hold_out
        else cross_validation.by_infant(study, folds, first.seed)
    )
    plans = {"infant": honest, "segment": cross_validation.by_segment(study, folds, first.seed)}
    runs = {}
    results: dict[str, dict[str, ProtocolScore]] = {name: {} for name in candidates}
    for name, settings in candidates.items():
        for kind in _PROTOCOLS[protocol]:
            leaks = kind == "segment"
            say(f"Evaluating {name}, split by {hold_out if hold_out and not leaks else kind}.")
            runs[name, kind] = run = cross_validation.out_of_fold(
                study.labelled, len(study.classes), settings, plans[kind], leaks
            )
            results[name][kind] = _described(run, study, groups, is_inflated=leaks)
            _write_predictions(out / f"predictions-{name}-{kind}.csv", run, study)
        if protocol == "both":
            _note_inflation(results[name]["segment"], results[name]["infant"])
    baseline, *others = candidates
    kind = _PROTOCOLS[protocol][0]
    comparisons: list[Comparison] = [
        {
            "preset": name,
            "against": baseline,
            **paired_difference(runs[name, kind].scored(), runs[baseline, kind].scored()),
        }
        for name in others
        if results[name][kind]["balanced_accuracy"] is not None
    ]
    result = Evaluation(
        presets=results,
        comparisons=comparisons,
        metadata_alone=_metadata_alone(study, honest),
        classes=study.classes,
        hold_out=hold_out,
        out=str(out),
    )
    if "infant" in results[baseline]:
        result["infant"] = results[baseline]["infant"]
    if "segment" in results[baseline]:
        result["segment"] = results[baseline]["segment"]
    kept = {
        "seed": first.seed,
        "versions": versions(),
        "settings": {name: s.model_dump(mode="json") for name, s in candidates.items()},
    }
    (out / "evaluation.json").write_text(json.dumps({**result, **kept}, indent=1))
    publish_evaluation(out, first, result, evaluation_pictures(result, out))
    return result


def _note_inflation(by_segment: ProtocolScore, by_infant: Score) -> None:
    inflated, honest = by_segment["balanced_accuracy"], by_infant["balanced_accuracy"]
    if inflated is not None and honest is not None:
        by_segment["inflation"] = inflated - honest


def _described(
    run: OutOfFold, study: Study, groups: dict[str, np.ndarray], is_inflated: bool
) -> ProtocolScore:
    """Scores a run in each unit, and for each value of the columns in `groups`."""
    classes = study.classes
    clips = np.arange(len(study.labelled))
    infant_and_class = study.labelled.corpus.infants * len(classes) + study.labelled.y
    main = run.scored(units=clips if is_inflated else None)
    subgroups = {
        name: {
            str(value) or "(empty)": score(run.scored(values == value), classes)
            for value in np.unique(values[run.tested])
        }
        for name, values in groups.items()
    }
    result: ProtocolScore = {
        **score(main, classes),
        "inflated": is_inflated,
        "training_seconds": run.training_s,
        "by_clip": score(run.scored(units=clips), classes),
        "by_infant": score(run.scored(units=infant_and_class), classes),
        "subgroups": subgroups,
    }
    if result["balanced_accuracy"] is not None:
        result["roc"] = {
            name: _roc(main.y == class_id, main.proba[:, class_id])
            for class_id, name in enumerate(classes)
        }
    if run.importances and run.importances[0]:
        result["importances"] = {
            name: float(np.mean([fold.get(name, 0) for fold in run.importances]))
            for name in run.importances[0]
        }
    return result


def _roc(is_class: np.ndarray, proba: np.ndarray) -> Roc:
    false, true, _ = roc_curve(is_class, proba.round(3))
    return {
        "auc": float(roc_auc_score(is_class, proba)),
        "false_positive": false.round(4).tolist(),
        "true_positive": true.round(4).tolist(),
    }


def _metadata_alone(study: Study, folds: np.ndarray) -> dict[str, MetadataScore]:
    """Scores each column as a classifier. Where one predicts the label, a model may learn it."""
    own = study.labelled
    classes = len(study.classes)
    found = {}
    for name in sorted({name for row in study.metadata for name in row}):
        values, value = np.unique(cross_validation.column(study, name), return_inverse=True)
        if not 1 < len(values) <= _MOST_VALUES:
            continue
        proba = np.zeros((len(own), classes))
        tested = (folds != cross_validation.ALWAYS_TRAINED) & (own.y >= 0)
        for fold in np.unique(folds[tested]):
            trained = (folds != fold) & (own.y >= 0)
            counts = np.bincount(
                value[trained] * classes + own.y[trained], minlength=len(values) * classes
            ).reshape(-1, classes)
            proba[folds == fold] = (counts / counts.sum(0).clip(1))[value[folds == fold]]
        result = score(
            Scored(own.y[tested], proba[tested], own.corpus.infants[tested]), study.classes
        )
        if result["balanced_accuracy"] is not None:
            found[name] = MetadataScore(
                balanced_accuracy=result["balanced_accuracy"],
                interval=result["interval"],
                predicts_label=result["interval"][0] > 1 / classes,
            )
    return found


def _write_predictions(path: Path, run: OutOfFold, study: Study) -> None:
    corpus, classes = study.labelled.corpus, study.classes
    rows = (
        (
            str(corpus.recording(row).path),
            *(corpus.clips[row][edge] / RATE for edge in ("start", "stop")),
            study.infant_names[row],
            run.folds[row],
            classes[study.labelled.y[row]],
            classes[run.proba[row].argmax()],
            *run.proba[row].round(6),
        )
        for row in np.flatnonzero(run.tested)
    )
    write_table(
        path,
        (
            "path",
            "start",
            "end",
            "infant",
            "fold",
            "label",
            "predicted",
            *(f"p_{name}" for name in classes),
        ),
        rows,
    )
