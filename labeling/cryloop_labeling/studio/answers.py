"""Reading Label Studio's annotations as answers, each under the address of who gave it."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from cryloop_labeling.studio import label_config
from cryloop_labeling.studio.remote import Annotation, RemoteTask, origin_of, users_of
from cryloop_platform.config.settings import Settings
from cryloop_platform.store import Store
from cryloop_platform.store.records import Answer, Task

# One save stamps both of an annotation's times within this, and no second request is so quick.
_SAME_SAVE = timedelta(milliseconds=5)
_NAMELESS = "Deleted"  # the annotator of old answers whose author the store could not tell


def read_answers(
    store: Store, settings: Settings, remote: Sequence[RemoteTask], members: Mapping[int, str]
) -> list[Answer]:
    """The answers to the store's tasks, in the order in which they were last changed.

    Args:
        store: the project's store, which remembers the addresses of people who have left.
        settings: the project's settings.
        remote: the tasks that Label Studio has.
        members: by user id, the addresses that Label Studio lists now.
    """
    tasks = {task.key: task for task in store.tasks.all()}
    found = [
        (task, annotation)
        for copy in remote
        if (task := tasks.get(copy["data"].get("task", "")))
        for annotation in copy["annotations"]
    ]
    found.sort(key=lambda pair: datetime.fromisoformat(pair[1]["updated_at"]))
    emails = _emails(store, settings.studio.url or "home", members, found)
    class_ids = store.classes.ids()
    return [_answer(*pair, emails, settings.level, class_ids) for pair in found]


def _emails(
    store: Store, server: str, members: Mapping[int, str], found: Sequence[tuple[Task, Annotation]]
) -> dict[str, str]:
    """By user id, the address of everyone who is or was on the server.

    Label Studio hides that of a removed person. It is remembered, or else read from the stored
    answers that they gave.
    """
    remembered = store.facts.emails_at(server)
    emails = remembered | {str(user): email for user, email in members.items()}
    if any(user not in emails for _, annotation in found for user in users_of(annotation)):
        emails = _stored_names(store, found) | emails
    if emails != remembered:
        store.facts.set_emails_at(server, emails)
    return emails


def _stored_names(store: Store, found: Sequence[tuple[Task, Annotation]]) -> dict[str, str]:
    stored = {(answer.task, answer.origin): answer for answer in store.answers.all()}
    names = []
    for task, annotation in found:
        if answer := stored.get((task.key, origin_of(annotation))):
            author, editor = users_of(annotation)
            names.append((author, answer.annotator))
            if answer.answered_at == annotation["updated_at"]:
                names.append((editor, answer.editor))
    return {user: name for user, name in names if name != _NAMELESS}


def _answer(
    task: Task,
    annotation: Annotation,
    emails: Mapping[str, str],
    level: str,
    class_ids: Mapping[str, int],
) -> Answer:
    verdict, class_id, regions = label_config.read_result(
        annotation["result"] or [], task, level, class_ids
    )
    # The stock page leaves a skip marked as one when its author goes back and answers.
    was_answered_later = verdict != "invalid" and _was_edited(annotation)
    if annotation["was_cancelled"] and not was_answered_later:
        verdict, class_id, regions = "skip", None, None
    elif annotation.get("parent_prediction") and annotation["lead_time"] is None:
        verdict, class_id, regions = "invalid", None, None  # copied in bulk, and heard by nobody
    annotator, editor = (emails.get(user, f"user {user}") for user in users_of(annotation))
    return Answer(
        task.key,
        origin_of(annotation),
        annotator,
        verdict,
        class_id,
        regions,
        was_proposed=bool(task.proposal),
        editor=editor,
        seconds=annotation["lead_time"],
        answered_at=annotation["updated_at"],
    )


def _was_edited(annotation: Annotation) -> bool:
    created = datetime.fromisoformat(annotation["created_at"])
    return datetime.fromisoformat(annotation["updated_at"]) - created > _SAME_SAVE
