"""What became of a round's students, in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the store would load numpy, which `--help` must not wait for
    from cryloop_platform.store.results import Evidence, Verdict

_STUDENTS = {"head": "student of the head", "itself": "self-trained student"}


def briefly(verdict: "Verdict") -> str:
    """Returns whether a student was kept and on whose evidence, as part of a line."""
    outcome = f"{_STUDENTS[verdict['teacher']]} {'kept' if verdict['is_kept'] else 'rejected'}"
    if not verdict["evidence"]:
        return f"{outcome} unjudged"
    return f"{outcome} on {_evidence(verdict['evidence'])}"


def in_full(verdict: "Verdict") -> str:
    """Returns `briefly` as a sentence, with the losses that decided it."""
    sentence = briefly(verdict).capitalize()
    if not verdict["losses"]:
        return f"{sentence}, because the method was named or no infant was left to validate on."
    before, after = verdict["losses"]
    return f"{sentence}: loss {after:.3f} against {before:.3f} before."


def _evidence(evidence: "Evidence") -> str:
    kind = "labels" if evidence["source"] == "labels" else "head's guesses"
    return f"the {kind} ({evidence['count']:,}) for validation infants ({evidence['infants']:,})"
