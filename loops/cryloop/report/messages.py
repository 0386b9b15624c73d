"""Results in words, for the terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cryloop.report import infant_messages, student_messages

if TYPE_CHECKING:  # the store would load numpy, which `--help` must not wait for
    from cryloop_platform.store.results import Generation, RoundRecord, Score

NOT_A_DEVICE = "cryloop is a research tool and no medical device."
_LISTED = 20  # lines of a list, before the rest is only counted


def duration(seconds: float) -> str:
    """Returns a length of time in seconds, minutes or hours, whichever reads best."""
    if seconds >= 5400:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 90 else f"{seconds:.0f} s"


def many(count: int, noun: str) -> str:
    """Returns a count with its noun, as in "1 clip" or "2,000 clips"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def counts(by_name: Mapping[str, int]) -> str:
    """Returns counts by name, as in "3 cry, 5 not_cry"."""
    return ", ".join(f"{count:,} {name}" for name, count in by_name.items()) or "none"


def scored_by(result: "Score") -> str:
    """Returns a score's unit, as in "by infant". Those that the first release stored have none."""
    return f"by {result['unit']}" if "unit" in result else ""


def coverage(result: "Score") -> str:
    """Returns a sentence on the classes that a score of frames leaves out, if there are any."""
    if not (left_out := result.get("left_out")):
        return ""
    covered = len([name for name in result["recall"] if name != "unmarked"])
    return (
        f"It covers {covered} of {covered + len(left_out)} classes; "
        f"too few test infants have {', '.join(left_out)}."
    )


def in_words(result: "Score") -> str:
    """Returns a score with its interval, baseline and test infants, or why it is withheld."""
    if result["balanced_accuracy"] is None:
        return f"no score yet: {result['withheld']}"
    low, high = result["interval"]
    figure = f"{result['balanced_accuracy']:.3f} {scored_by(result)}".rstrip()
    return (
        f"balanced accuracy {figure} "
        f"(95% interval {low:.3f} to {high:.3f}; "
        f"majority baseline {result['majority_baseline']['balanced_accuracy']:.3f}; "
        f"test infants: {counts(result['infants'])})"
    )


def skipped(rows: list[dict[str, str]]) -> list[str]:
    """Returns a line for each of the first files that were skipped."""
    return _reasons("  Skipped ", rows)


def unread(result: Mapping[str, Any]) -> list[str]:
    """Returns lines on files that were read in part or skipped, and on conflicting labels."""
    conflicts = result.get("conflicts", [])
    named = {(row["path"], row["reason"]) for row in conflicts}
    files = [row for row in result["skipped"] if (row["path"], row["reason"]) not in named]
    return (
        _reasons("  Note on ", result["remarks"])
        + _reasons("  Conflict at ", conflicts)
        + skipped(files)
    )


def _reasons(start: str, rows: list[dict[str, str]]) -> list[str]:
    lines = [f"{start}{row['path']}: {row['reason']}" for row in rows[:_LISTED]]
    if len(rows) > _LISTED:
        lines.append(f"  ... and {len(rows) - _LISTED:,} more; --json lists them all.")
    return lines


def ingested(result: Mapping[str, Any]) -> str:
    """Returns what an ingest added, changed, withdrew and skipped."""
    recordings, clips = many(result["added"], "recording"), many(result["clips"], "clip")
    lines = [f"Added {recordings}, {clips} and {many(result['labels'], 'label')}."]
    lines += corrections(result)
    if result["moved"]:
        lines.append(f"Found {many(result['moved'], 'recording')} in a new place.")
    for kind, names in result.get("unmatched", {}).items():
        if names:
            lines.append(f"Infants {kind.replace('_', ' ')}: {', '.join(names)}")
    return "\n".join(
        lines
        + infant_messages.summary(result["infants"])
        + infant_messages.reassigned(result["reassigned"])
        + infant_messages.repeats(result["repeats"])
        + infant_messages.marked(result["models_marked"])
        + unread(result)
    )


def corrections(result: Mapping[str, Any]) -> list[str]:
    """Returns lines on the labels that were changed, and on all that was withdrawn."""
    lines = []
    if result["changed"]:
        lines.append(f"Changed {many(result['changed'], 'label')}.")
    if any((gone := result["withdrawn"]).values()):
        recordings, clips = many(gone["recordings"], "recording"), many(gone["clips"], "clip")
        lines.append(f"Withdrew {recordings}, {clips} and {many(gone['labels'], 'label')}.")
    return lines + _reasons("  ", result["changes"])


def ready(addresses: Mapping[str, Any]) -> str:
    """Returns the addresses that a team needs once the live loop has a queue."""
    lines = [f"\nLabel Studio:  {addresses['url']}", f"The queue:     {addresses['queue']}"]
    if addresses["login_file"]:
        lines.append(f"Your login:    kept in {addresses['login_file']}")
    return "\n".join(
        [
            *lines,
            f"Invitation:    {addresses['invitation']}",
            "Rounds run as answers arrive. Ctrl-C stops; `cryloop run` resumes.\n",
        ]
    )


def round_done(record: "RoundRecord | None") -> str:
    """Returns one line on a round, or on why none was due."""
    if record is None:
        return "Nothing is new since the last round, and its tasks are in the queue."
    training = many(record["labels"], "training label")
    test = many(record["test_labels"], "test label")
    parts = [f"Round {record['round']}: {training} and {test}"]
    if record["pseudo"] and record["score"]:
        parts += [
            f"pseudo-labels: {counts(record['pseudo']['accepted'])}",
            in_words(record["score"]),
        ]
    for generation in record["generations"]:
        parts += map(student_messages.briefly, generation.get("students", []))
    if record["queued"]:
        parts.append(f"queued {many(sum(record['queued'].values()), 'task')}")
    return "; ".join(parts) + f" ({record['seconds']:.1f} s)."


def trained(record: "RoundRecord") -> str:
    """Returns a line for each model of a training, with its score and its pseudo-labels."""
    lines = [f"Trained on {many(record['labels'], 'label')} ({counts(record['labels_by_class'])})."]
    for number, generation in enumerate(record["generations"]):
        if number and not _had_a_pool(generation):
            lines.append("No clip is unlabelled, so there was nothing to self-train on.")
            break
        name = (
            f"Self-training {number} (pseudo-labels: {counts(generation['pseudo']['accepted'])})"
            if number
            else "Labels alone"
        )
        lines.append(f"{name}: {in_words(generation['score'])}")
        lines += [f"  {student_messages.in_full(one)}" for one in generation.get("students", [])]
        if len(sources := generation["pseudo"]["by_source"]) > 1:
            lines += [
                f"  from {source}: {counts(by_class)}" for source, by_class in sources.items()
            ]
    return "\n".join(lines)


def _had_a_pool(generation: "Generation") -> bool:
    pseudo = generation["pseudo"]
    return bool(pseudo["pool"] or any(pseudo["accepted"].values()) or generation.get("students"))


def detected(detector: Mapping[str, Any]) -> str:
    """Returns a detector's threshold, with what it caught and its false alarms."""

    def alarms(found: Mapping[str, Any]) -> str:
        return (
            f"{found['false_alarms_per_hour']:.1f} false alarms an hour "
            f"({found['false_alarms']:.0f} in {found['hours']:.2f} hours without it; "
            f"under {found['false_alarms_per_hour_bound']:.1f} with 95% confidence)"
        )

    lines = [f"It detects {detector['target']} from a probability of {detector['threshold']:.4f}."]
    if found := detector.get("on_training_infants"):
        lines.append(f"In folds of the training infants, that gave {alarms(found)}.")
    if found := detector["on_test_infants"]:
        lines.append(
            f"On test infants it caught {found['episodes_caught']} "
            f"of {found['episodes']} episodes, with {alarms(found)}. "
            f"By clip, precision was {found['precision'] or 0:.3f} "
            f"and recall {found['recall']:.3f}."
        )
    return "\n".join(lines)


def status(state: Mapping[str, Any]) -> str:
    """Returns the text of `cryloop status`."""
    spans = "reviewed spans: " if state["level"] == "region" else ""
    lines = [
        f"{many(state['recordings'], 'recording')}, {many(state['clips'], 'clip')} "
        f"({state['hours']:.1f} hours), "
        f"{many(state['infants'], 'infant')} ({state['test_infants']:,} for testing)",
        f"Labels: {counts(state['labels'])} ({spans}{state['training_labels']:,} for training, "
        f"{state['test_labels']:,} on test infants)",
        f"Pool: {many(state['pool'], 'clip')}. Queued: {state['queued']:,}. "
        f"Rounds: {state['rounds']}. Expert minutes: {state['expert_minutes']:.0f}.",
    ]
    unlabelled = {
        "skipped": "Skipped",
        "bad_audio": "Bad audio",
        "no_diagnosis": "Another diagnosis or no record",
        "unresolved": "Unresolved",
    }
    if tallies := [f"{kind}: {state[name]:,}." for name, kind in unlabelled.items() if state[name]]:
        lines.append(" ".join(tallies))
    notes = {
        "excluded_infants": "Infants outside the cohort: {:,}.",
        "repeats": "Pairs of files with one sound under two ids: {:,}. See `cryloop infants`.",
        "disputed": "Tasks that await adjudication: {:,}.",
        "deleted_in_label_studio": "Answers deleted in Label Studio, which still count here: {:,}.",
        "invalid_answers": "Answers that fit no class, and were asked again: {:,}.",
    }
    lines += [note.format(state[name]) for name, note in notes.items() if state[name]]
    lines += infant_messages.marked(state["models_marked"])
    if score := state["score"]:
        model = f"Round {state['model_round']}, on {many(state['model_labels'], 'training label')}"
        lines.append(f"{model}: {in_words(score)}. {coverage(score)}".rstrip())
    lines.append(state["advice"]["text"])
    if "outlook" in state:
        lines.append(state["outlook"]["text"])
    return "\n".join([*lines, f"Next: {state['next']}"])
