"""Advice that fits a project's state: on stopping, and on reaching a target score."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from cryloop.report.messages import many
from cryloop.rounds import stopping
from cryloop.rounds.forecast import HORIZON, forecast
from cryloop.rounds.stopping import Advice, State
from cryloop_labeling.consensus import Settled
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of, rows_of_subjects
from cryloop_platform.store.results import RoundRecord, Score


class Outlook(TypedDict):
    """What it would take to reach a target balanced accuracy."""

    target: float
    verdict: Literal["unknown", "reached", "within_reach", "out_of_reach"]
    more_labels: list[int] | None  # a range of training labels, given that it is reached
    probability: float | None  # that ten times the labels so far reach it
    text: str


def project_advice(
    settings: Settings,
    rounds: Sequence[RoundRecord],
    settled: Settled,
    training: Labelled,
    test: Labelled,
    score: Score | None,
) -> Advice:
    """Returns the rounds' advice on stopping, unless the project's state calls for another.

    Args:
        settings: The project's settings.
        rounds: All rounds, oldest first.
        settled: The tasks and answers so far.
        training: The clips of training infants, with their present labels.
        test: Those of test infants.
        score: The latest model's present score, or None where there is no such model.
    """
    advice = stopping.advice(rounds)

    def instead(state: State, text: str, stop: bool = False) -> Advice:
        return Advice(state=state, stop=stop, movement=advice["movement"], text=text)

    if not len(training):
        lacking = "no clips of training infants" if len(test) else "no recordings"
        return instead("empty", f"There is nothing to learn from: the project has {lacking}.")
    has_pool = _can_be_asked(training, settled)
    has_tests = bool(settings.selection.test_share) and _can_be_asked(test, settled)
    if score is None and level_of(settings).can_train(training):
        return instead("untrained", "There is no model of the present labels yet.")
    if score is None and has_pool:
        return instead("too_early", "There are too few labels to train a model.")
    if score is None:
        text = "Nothing is left to label, and the labels cannot train a model: they lack a class."
        return instead("empty", text)
    if advice["state"] == "nothing_learnt":
        return advice
    is_measuring = stopping.is_measuring(rounds, score, settings.selection)
    width = _width_in_words(score, settings)
    if is_measuring and has_tests:
        text = f"The predictions have settled, so batches now go mostly to test infants. {width}"
        return instead("measuring", text)
    if not has_pool and has_tests:
        return instead("measuring", f"Only test infants are left to label. {width}")
    if not has_pool:
        return instead("exhausted", "Nothing is left to label. More labels need more recordings.")
    if is_measuring:
        return instead(
            advice["state"],
            f"{advice['text']} {width} Only more test infants can narrow it.",
            advice["stop"],
        )
    return advice


def _can_be_asked(rows: Labelled, settled: Settled) -> bool:
    """Returns whether any of the clips lacks a label and may still get one."""
    waiting = {task.subject for task in settled.lacking()}
    closed = {task.subject for task in settled.tasks} - waiting
    return bool(((rows.y < 0) & ~rows_of_subjects(rows.corpus, closed)).any())


def _width_in_words(score: Score, settings: Settings) -> str:
    width = stopping.interval_width(score)
    if width is None:
        return "There are too few test labels for an interval."
    wanted = settings.selection.interval_width
    return f"The interval is {width:.2f} wide, and selection.interval_width asks for {wanted:g}."


def outlook(rounds: Sequence[RoundRecord], advice: Advice, target: float, pool: int) -> Outlook:
    """Returns how many more training labels a target score needs, or that it is out of reach.

    Args:
        rounds: What `history` returns.
        advice: The project's advice on stopping.
        target: The balanced accuracy to reach.
        pool: How many more training labels the project's recordings can give.
    """
    result = Outlook(target=target, verdict="unknown", more_labels=None, probability=None, text="")
    scores = {
        record["labels"]: score
        for record in rounds
        if (score := record["score"]) and score["balanced_accuracy"] is not None
    }
    now = next((record["labels"] for record in rounds[::-1] if record["has_model"]), 0)
    scores = {labels: score for labels, score in scores.items() if labels <= now}
    name = f"A balanced accuracy of {target:g}"
    if now in scores and scores[now]["interval"][0] >= target:
        text = f"{name} has been reached: the whole interval lies above it."
        return result | {"verdict": "reached", "more_labels": [0, 0], "text": text}
    if now not in scores and advice["state"] == "nothing_learnt":
        text = f"{name} looks out of reach while nothing has been learnt."
        return result | {"verdict": "out_of_reach", "text": text}
    if now not in scores:
        return result | {"text": f"{name} cannot be forecast until the model has a score."}
    probability, more = forecast(scores, target)
    result["probability"] = probability
    within = f"with up to {HORIZON * now:,} training labels"
    if more is None:
        return result | {"verdict": "out_of_reach", "text": f"{name} looks out of reach {within}."}
    low, high = more
    needs = f"If so, it needs {low:,} to {high:,} more."
    if not high:
        needs = "It probably needs no more, but only more test labels can show that."
    text = f"{name} is {min(probability, 0.99):.0%} likely {within}. {needs}"
    if high > pool:
        text += f" The pool can give {many(pool, 'label')}."
    return result | {"verdict": "within_reach", "more_labels": [low, high], "text": text}
