"""Which tasks go to whom, and the tickets that prove it."""

from http import HTTPStatus

from django.core.signing import BadSignature, Signer
from projects.models import Project
from tasks.models import Task, TaskLock
from users.models import User

from .refusal import Refusal

_HELD_AT_ONCE = 2  # the task on screen, and the one that is fetched ahead


def reserve_tasks(project: Project, user: User, on_screen: str | None) -> list[Task]:
    """Locks the person's next tasks for them, in the loop's order. Call it in a transaction.

    The task whose ticket is `on_screen` stays first while it is still to be answered. The one
    after it is chosen anew each time, so that a new round's picks go ahead of reserve tasks.
    """
    Project.objects.select_for_update().get(pk=project.pk)  # people are served one at a time
    TaskLock.objects.filter(user=user, task__project=project).delete()
    waiting = project.tasks.filter(is_labeled=False, data__has_key="task")
    waiting = waiting.exclude(annotations__completed_by=user).order_by("predictions__score", "id")
    held = []
    if on_screen:
        shown = waiting.filter(data__task=_read_ticket(on_screen, project, user)[0])
        held = [task for task in shown[:1] if not task.has_lock(user)]
    for task in waiting.iterator(chunk_size=20):
        if task not in held and not task.has_lock(user):
            held.append(task)
        if len(held) == _HELD_AT_ONCE:
            break
    for task in held:
        task.set_lock(user)
    return held


def ticket_for(task: Task, user: User) -> str:
    """The task's name in this person's browser, and the proof that it was put to them.

    It holds cryloop's key, because SQLite reuses the id of a deleted task. It holds the id too,
    because a task that is asked again is a copy with the same key.
    """
    return _signer(task.project, user).sign(f"{task.data['task']}-{task.pk}")


def task_for(ticket: str, project: Project, user: User) -> Task:
    """The task that this person was given `ticket` for, or the copy that has replaced it."""
    key, task_id = _read_ticket(ticket, project, user)
    copies = project.tasks.filter(data__task=key).order_by("id")
    task = copies.filter(pk=task_id).first() or copies.last()
    if task is None:
        raise Refusal("That task has been withdrawn, and needs no answer.", HTTPStatus.GONE)
    return task


def _read_ticket(ticket: str, project: Project, user: User) -> tuple[str, int]:
    try:
        key, _, task_id = _signer(project, user).unsign(ticket).rpartition("-")
    except BadSignature:
        raise Refusal("That task was not put to you.", HTTPStatus.FORBIDDEN) from None
    return key, int(task_id)


def _signer(project: Project, user: User) -> Signer:
    return Signer(salt=f"ticket of user {user.pk} in project {project.pk}", sep=".")
