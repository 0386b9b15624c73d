"""An evaluation's tables and notes, which the terminal, the page and the CSV file all show."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from cryloop.report.messages import many
from cryloop.studies.results import Evaluation, ProtocolScore
from cryloop_platform.evaluation.classification import MIN_INFANTS

_SHOWN_FEATURES = 5


class Table(NamedTuple):
    """Text in rows and columns."""

    title: str
    header: list[str]
    rows: list[list[str]]


def named_scores(result: Evaluation) -> Iterator[tuple[str, str, ProtocolScore]]:
    """Yields each score with its name for readers, and with its name for files."""
    for preset, by_protocol in result["presets"].items():
        for protocol, score in by_protocol.items():
            name = f"{preset}, split by segment (inflated)" if score["inflated"] else preset
            yield name, f"{preset}-{protocol}", score


def interval_of(score: Mapping[str, Any], measure: str) -> list[float]:
    """Returns the interval that belongs to one measure of a score."""
    return score["interval" if measure == "balanced_accuracy" else f"{measure}_interval"]


def _estimate(score: Mapping[str, Any], measure: str) -> str:
    if score.get(measure) is None:
        return "-"
    low, high = interval_of(score, measure)
    return f"{score[measure]:.3f} ({low:.3f} to {high:.3f})"


def _change(value: float, interval: list[float]) -> str:
    return f"{value:+z.3f} ({interval[0]:+z.3f} to {interval[1]:+z.3f})"


def _infants(score: Mapping[str, Any]) -> str:
    return ", ".join(f"{count} {name}" for name, count in score["infants"].items())


def _column(score: ProtocolScore) -> dict[str, str]:
    """Returns a score's cells by the name of their row."""
    cells = {"Scored": many(score["scored"], score["unit"]), "Infants": _infants(score)}
    if score["balanced_accuracy"] is None:
        return cells | {"Balanced accuracy": "too few infants"}
    cells["Balanced accuracy"] = _estimate(score, "balanced_accuracy")
    cells["AUC"] = _estimate(score, "auc")
    if values := score.get("predictive_values"):
        whose = "" if values["is_stated"] else "the study's "
        at = f"at {whose}prevalence {100 * values['prevalence']:.3g}%"
        cells["Sensitivity"] = _estimate(score, "sensitivity")
        cells["Specificity"] = _estimate(score, "specificity")
        cells[f"PPV {at}"] = _estimate(values, "ppv")
        cells[f"NPV {at}"] = _estimate(values, "npv")
    if fixed := score.get("at_specificity"):
        aim = f"threshold set for {100 * fixed['target']:g}% specificity"
        cells[f"Sensitivity, {aim}"] = _estimate(fixed, "sensitivity")
        cells["Specificity at that threshold"] = _estimate(fixed, "specificity")
    baseline = score["majority_baseline"]["accuracy"]
    cells["Accuracy"] = f"{score['accuracy']:.3f} (majority {baseline:.3f})"
    for name, by_class in (("Mean precision", score["precision"]), ("Mean F1", score["f1"])):
        cells[name] = f"{sum(by_class.values()) / len(by_class):.3f}"
    if score["unit"] == "infant" and score["by_clip"]["scored"] != score["scored"]:
        cells["Balanced accuracy by clip"] = _estimate(score["by_clip"], "balanced_accuracy")
    if test := score.get("permutation"):
        name = f"p, against {many(test['permutations'], 'permutation')}"
        cells[name] = f"{test['p_value']:.2g}"
    return cells


def scores_table(result: Evaluation) -> Table:
    """Returns the table to publish: a row for each measure, and a column for each model."""
    columns = {name: _column(score) for name, _, score in named_scores(result)}
    measures = dict.fromkeys(measure for cells in columns.values() for measure in cells)
    rows = [[name, *(cells.get(name, "-") for cells in columns.values())] for name in measures]
    return Table("Performance, with 95% intervals", ["", *columns], rows)


def _differences_table(result: Evaluation) -> Table:
    rows = [
        [
            f"{row['preset']} minus {row['against']}",
            f"{row['unit']}s",
            _change(row["difference"], row["interval"]),
            _change(row["auc_difference"], row["auc_interval"]),
        ]
        for row in result["comparisons"]
    ]
    return Table("Paired differences", ["", "scored on", "balanced accuracy", "AUC"], rows)


def _subgroups_table(name: str, score: ProtocolScore) -> Table:
    measures = {"balanced_accuracy": "balanced accuracy", "auc": "AUC"}
    if "sensitivity" in score:
        measures |= {"sensitivity": "sensitivity", "specificity": "specificity"}
    rows = [
        [
            f"{column} {value}",
            "/".join(map(str, group["infants"].values())),
            *(_estimate(group, measure) for measure in measures),
        ]
        for column, groups in score["subgroups"].items()
        for value, group in groups.items()
        if group["balanced_accuracy"] is not None
    ]
    header = ["", "/".join(score["infants"]), *measures.values()]
    return Table(f"Subgroups of {name}, scored by {score['unit']}", header, rows)


def tables(result: Evaluation) -> list[Table]:
    """Returns the scores, the paired differences and the subgroups, where there are any."""
    subgroups = [_subgroups_table(name, score) for name, _, score in named_scores(result)]
    every = [scores_table(result), _differences_table(result), *subgroups]
    return [table for table in every if table.rows]


def notes(result: Evaluation) -> list[str]:
    """Returns the sentences that a reader of the tables needs."""
    lines = [f"Balanced accuracy is mean recall; chance is {1 / len(result['classes']):.3f}."]
    if result["positive"]:
        lines[0] += f" The positive class is {result['positive']}."
    if result["repeats"] > 1:
        lines.append(f"Each figure is the mean of {result['repeats']} repeats.")
    elif result["validation"] == "folds":
        lines.append("The folds were drawn once. --repeats 10 gives a steadier figure.")
    for name, _, score in named_scores(result):
        lines += _notes_on(name, score)
    first = next(iter(result["presets"]))
    lines += [
        f"{preset} is not compared with {first}, because their infants, labels or classes differ."
        for preset in result["not_compared"]
    ]
    lines += [
        f"Beware: {column} alone predicts the label, so a model may be learning it. "
        f"Its balanced accuracy by {score['unit']} is {_estimate(score, 'balanced_accuracy')}."
        for column, score in result["metadata_alone"].items()
        if score["predicts_label"]
    ]
    return list(dict.fromkeys(lines))


def _notes_on(name: str, score: ProtocolScore) -> Iterator[str]:
    if "withheld" in score:
        yield f"There is no score with {score['withheld']}."
    for column, groups in score["subgroups"].items():
        if few := [value for value, group in groups.items() if "withheld" in group]:
            yield f"Under {MIN_INFANTS} infants in a class, so no score: {column} {', '.join(few)}."
    if "inflation" in score:
        change = _change(score["inflation"], score["inflation_interval"])
        yield (
            f"{name}: hearing its test infants changes balanced accuracy "
            f"by {change}, scored by {score['unit']}."
        )
    shares = sorted(score.get("importances", {}).items(), key=lambda item: -item[1])
    if top := [f"{feature} {share:.0%}" for feature, share in shares[:_SHOWN_FEATURES]]:
        yield f"{name}: most important features: {', '.join(top)}."
