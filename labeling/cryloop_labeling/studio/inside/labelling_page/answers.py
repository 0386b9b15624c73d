"""An answer as the page sends it, and as Label Studio stores it: an ordinary annotation."""

from typing import Any

from pydantic import BaseModel, Field
from tasks.models import Annotation, Task
from users.models import User

from .question import Option, Question, present_name
from .refusal import Refusal

_NOTHING = "nothing to mark"
_MOST_REGIONS = 2000  # far more than anyone draws on one excerpt


class Region(BaseModel, allow_inf_nan=False):
    """A marked span, in seconds from the start of the excerpt."""

    start: float
    end: float
    label: str


class Answer(BaseModel, allow_inf_nan=False):
    """What one person says about one task. With no choice and no region, it is a skip."""

    choice: str | None = None
    regions: list[Region] = Field(default=[], max_length=_MOST_REGIONS)
    seconds: float = Field(default=0, ge=0)  # on screen, corrections included


def save_answer(answer: Answer, task: Task, user: User, question: Question) -> None:
    """Stores `answer` in place of the person's earlier one, so that sending it twice is safe."""
    result = _result(answer, question)
    annotation = task.annotations.filter(completed_by=user).order_by("updated_at").last()
    if annotation is None:
        annotation = Annotation(task=task, project=task.project, completed_by=user)
    elif not result and not annotation.was_cancelled:
        raise Refusal("A skip cannot replace your answer. Choose “unsure” to take it back.")
    annotation.result = result
    annotation.was_cancelled = not result
    annotation.lead_time = answer.seconds
    annotation.save()
    task.release_lock(user)


def read_answer(annotation: Annotation, question: Question) -> Answer:
    """A stored annotation, with its classes under their present names."""
    result = [] if annotation.was_cancelled else annotation.result or []
    chosen = [name for item in result for name in item.get("value", {}).get("choices", [])]
    return Answer(
        choice=(present_name(chosen[0], question.choices) or chosen[0]) if chosen else None,
        regions=read_regions(result, question),
        seconds=annotation.lead_time or 0,
    )


def read_regions(result: list[dict[str, Any]], question: Question) -> list[Region]:
    """The regions in the result of an annotation or a proposal, less those of removed classes."""
    return [
        Region(start=item["value"]["start"], end=item["value"]["end"], label=label)
        for item in result
        for name in item.get("value", {}).get("labels", [])
        if (label := present_name(name, question.classes))
    ]


def _result(answer: Answer, question: Question) -> list[dict[str, Any]]:
    """Label Studio checks nothing that it stores, so whatever does not fit is refused here."""
    if answer.regions and question.level != "region":
        raise Refusal("This project takes no regions.")
    if any(not 0 <= region.start < region.end for region in answer.regions):
        raise Refusal("A region must end after it starts.")
    result = [
        {
            "id": f"region{position}",
            "from_name": "regions",
            "to_name": "audio",
            "type": "labels",
            "value": {
                "start": region.start,
                "end": region.end,
                "channel": 0,
                "labels": [_checked(region.label, question.classes)],
            },
        }
        for position, region in enumerate(answer.regions)
    ]
    if answer.choice is None:
        return result
    choice = _checked(answer.choice, question.choices)
    if choice == _NOTHING and answer.regions:
        raise Refusal("An excerpt cannot have both regions and nothing to mark.")
    target = "study_id" if question.level == "infant" else "audio"
    value = {"choices": [choice]}
    return [*result, {"from_name": "label", "to_name": target, "type": "choices", "value": value}]


def _checked(name: str, options: list[Option]) -> str:
    if present := present_name(name, options):
        return present
    raise Refusal(f"“{name}” is not one of the answers that this project takes now.")
