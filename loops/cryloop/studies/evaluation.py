"""`evaluate`: cross-validation by infant, with all that is needed to publish it."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from cryloop.models.registry import make_model
from cryloop.report.html import evaluation_pictures
from cryloop.report.publish import publish_evaluation
from cryloop.rounds.runner import versions
from cryloop.studies import cross_validation
from cryloop.studies.cross_validation import OutOfFold
from cryloop.studies.study import Study, load_study, study_settings
from cryloop.workspace.ingest import Source
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.classification import Scored, paired_difference, score
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import write_table
from cryloop_platform.system.progress import say

_PROTOCOLS = {"infant": ["infant"], "segment": ["segment"], "both": ["infant", "segment"]}
_MOST_VALUES = 50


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
) -> dict[str, Any]:
    """The first preset's results stand under each protocol's name; `presets` holds all, compared on the same folds."""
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
        make_model(
            settings, 2
        )  # a mistake in the last preset should not wait for the first to train
    study = load_study(manifest, first, out, project)
    groups = {name: cross_validation.column(study, name) for name in by}
    honest = (
        cross_validation.by_site(study, hold_out)
        if hold_out
        else cross_validation.by_infant(study, folds, first.seed)
    )
    plans = {"infant": honest, "segment": cross_validation.by_segment(study, folds, first.seed)}
    runs, results = {}, {name: {} for name in candidates}  # type: ignore[var-annotated]
    for name, settings in candidates.items():
        for kind in _PROTOCOLS[protocol]:
            say(
                f"Evaluating {name}, split by {hold_out if hold_out and kind == 'infant' else kind}."
            )
            runs[name, kind] = run = cross_validation.out_of_fold(
                study.labelled, len(study.classes), settings, plans[kind], leaks=kind == "segment"
            )
            results[name][kind] = _described(run, study, groups, is_inflated=kind == "segment")
            _write_predictions(out / f"predictions-{name}-{kind}.csv", run, study)
        scores = [
            results[name].get(kind, {}).get("balanced_accuracy") for kind in ("segment", "infant")
        ]
        if None not in scores:
            results[name]["segment"]["inflation"] = scores[0] - scores[1]
    baseline, *others = candidates
    kind = _PROTOCOLS[protocol][0]
    result = {
        **results[baseline],
        "presets": results,
        "comparisons": [
            {
                "preset": name,
                "against": baseline,
                **paired_difference(runs[name, kind].scored(), runs[baseline, kind].scored()),
            }
            for name in others
            if results[name][kind]["balanced_accuracy"] is not None
        ],
        "metadata_alone": _metadata_alone(study, honest),
        "classes": study.classes,
        "hold_out": hold_out,
        "out": str(out),
    }
    kept = {
        "seed": first.seed,
        "versions": versions(),
        "settings": {name: s.model_dump(mode="json") for name, s in candidates.items()},
    }
    (out / "evaluation.json").write_text(json.dumps(result | kept, indent=1))
    publish_evaluation(out, first, result, evaluation_pictures(result, out))
    return result


def _described(
    run: OutOfFold, study: Study, groups: dict[str, np.ndarray], is_inflated: bool
) -> dict[str, Any]:
    """The main score counts each label once; `by_infant` averages an infant's clips of one class."""
    own, classes = study.labelled, study.classes
    clips = np.arange(len(own))
    main = run.scored(units=clips if is_inflated else None)
    result = score(main, classes) | {"inflated": is_inflated, "training_seconds": run.training_s}
    result["by_clip"] = score(run.scored(units=clips), classes)
    result["by_infant"] = score(
        run.scored(units=own.corpus.infants * len(classes) + own.y), classes
    )
    result["subgroups"] = {
        name: {
            str(value) or "(empty)": score(run.scored(values == value), classes)
            for value in np.unique(values[run.tested])
        }
        for name, values in groups.items()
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


def _roc(is_class: np.ndarray, proba: np.ndarray) -> dict[str, Any]:
    false, true, _ = roc_curve(is_class, proba.round(3))
    return {
        "auc": float(roc_auc_score(is_class, proba)),
        "false_positive": false.round(4).tolist(),
        "true_positive": true.round(4).tolist(),
    }


def _metadata_alone(study: Study, folds: np.ndarray) -> dict[str, Any]:
    """How well each column predicts the label with no audio. Where it does, a model may be learning that instead."""
    own, classes, found = study.labelled, len(study.classes), {}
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
            found[name] = {key: result[key] for key in ("balanced_accuracy", "interval")} | {
                "predicts_label": result["interval"][0] > 1 / classes
            }
    return found


def _write_predictions(path: Path, run: OutOfFold, study: Study) -> None:
    corpus, classes = study.labelled.corpus, study.classes
    rows = (
        (
            str(corpus.recording(row).path),
            *(corpus.clips[row][edge] / RATE for edge in ("start", "stop")),
            study.infant_names[corpus.infants[row]],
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
