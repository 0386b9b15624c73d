"""Projects, tasks and annotations as Label Studio's API gives them."""

from typing import Any, TypedDict


class RemoteProject(TypedDict):
    """A project, with the counts by which the loop sees that something has changed."""

    id: int
    description: str | None
    sampling: str
    task_number: int
    total_annotations_number: int
    skipped_annotations_number: int


class Annotation(TypedDict):
    """An answer or a skip. An edit keeps `id` and `created_at`."""

    id: int
    result: list[dict[str, Any]] | None
    completed_by: int | dict[str, Any] | None
    updated_by: int | None
    was_cancelled: bool
    parent_prediction: int | None
    lead_time: float | None
    created_at: str
    updated_at: str


class RemoteTask(TypedDict):
    """A copy of one of cryloop's tasks, whose key is `data["task"]`."""

    id: int
    data: dict[str, Any]
    meta: dict[str, Any] | None
    overlap: int  # how many annotations it takes, not counting skips
    is_labeled: bool  # whether it is closed, and served to nobody
    annotations: list[Annotation]
    updated_at: str


def origin_of(annotation: Annotation) -> str:
    """What tells an annotation from all others. Its id alone does not: SQLite reuses ids."""
    return f"{annotation['id']} {annotation['created_at']}"


def users_of(annotation: Annotation) -> tuple[str, str]:
    """The user ids of an annotation's author and of whoever last changed it."""
    author = annotation["completed_by"]
    if isinstance(author, dict):
        author = author["id"]
    return str(author), str(annotation.get("updated_by") or author)
