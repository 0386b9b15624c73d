"""The page and its requests. The gate in front of them has already checked the login."""

import functools
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from data_manager.views import task_page
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import FileResponse, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from projects.models import Project
from pydantic import AwareDatetime, BaseModel, Field, ValidationError
from roles import is_adjudication, is_lead, queues_for
from tasks.models import Annotation, Task
from users.models import User

from .answers import Answer, read_answer, read_regions, save_answer
from .question import Question, read_question
from .refusal import Refusal
from .serving import reserve_tasks, task_for, ticket_for
from .sounds import clip_span_s, open_sound

_ANSWERS_A_PAGE = 50
_NOT_YOUR_QUEUE = "This queue is not open to you."
_STALE_RULING = (
    "That dispute had already ended. Your answer is kept, and counts only if the dispute returns."
)
# Browsers load nothing from elsewhere, and no other site can frame the page to steal key presses.
_CONTENT_POLICY = (
    "default-src 'self'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)

View = Callable[..., HttpResponse]


class NextRequest(BaseModel):
    """What the page says when it asks for tasks."""

    on_screen: str | None = None  # the ticket of a task that is not answered yet
    midnight: AwareDatetime = Field(default_factory=timezone.now)  # when the person's day began


class AnswerRequest(Answer):
    """An answer, with the task that it is for."""

    ticket: str


class HistoryRequest(BaseModel):
    """Which of their answers a person wants listed, newest first."""

    offset: int = Field(default=0, ge=0, le=10**9)


@never_cache
def page(request: HttpRequest, project_id: int | None = None) -> HttpResponse:
    """The page of one queue; by default the main one."""
    queues = queues_for(request.user)
    if not queues:
        return render(request, "cryloop/no_queue.html")
    if project_id is None:
        return redirect("cryloop-page", queues[0].pk)
    if not (project := _queue(request.user, project_id)):
        raise PermissionDenied(_NOT_YOUR_QUEUE)
    setup = {
        "api": f"/cryloop/api/{project.pk}/",
        # Another project's server may later run at this address, with the same user ids.
        "account": f"{request.user.pk} {request.user.date_joined.isoformat()}",
        "lockS": settings.TASK_LOCK_TTL,
    }
    context = {"project": project, "queues": queues, "is_lead": is_lead(request.user)}
    response = render(request, "cryloop/page.html", context | {"setup": setup})
    response["Content-Security-Policy"] = _CONTENT_POLICY
    return response


def table_or_page(request: HttpRequest, pk: str) -> HttpResponse:
    """Label Studio's table of tasks, unless the link is one for labelling."""
    if "labeling" in request.GET and _queue(request.user, int(pk)):
        return redirect("cryloop-page", pk)
    return task_page(request, pk)


def _queue(user: User, project_id: int) -> Project | None:
    return next((queue for queue in queues_for(user) if queue.pk == project_id), None)


def _api(view: View) -> View:
    """Gives `view` the queue in place of its id, and turns a refusal into its JSON reply."""

    @never_cache
    @functools.wraps(view)
    def checked(request: HttpRequest, project_id: int, **parts: str) -> HttpResponse:
        try:
            if not (project := _queue(request.user, project_id)):
                raise Refusal(_NOT_YOUR_QUEUE, HTTPStatus.FORBIDDEN)
            # Label Studio checks no CSRF token, but a browser lets no other site send JSON.
            if request.method == "POST" and request.content_type != "application/json":
                raise Refusal("Send application/json.", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
            return view(request, project, **parts)
        except Refusal as refusal:
            return JsonResponse({"refusal": str(refusal)}, status=refusal.status)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "request"
            return JsonResponse({"refusal": f"{field}: {first['msg']}."}, status=400)

    return checked


@require_POST
@_api
def next_tasks(request: HttpRequest, project: Project) -> HttpResponse:
    """The question as it now stands, the person's next tasks, and their count of today."""
    asked = NextRequest.model_validate_json(request.body)
    question = read_question(project.label_config)
    with transaction.atomic():
        tasks = reserve_tasks(project, request.user, asked.on_screen)
    today = _own_annotations(project, request.user).filter(
        was_cancelled=False, created_at__gte=asked.midnight
    )
    return JsonResponse(
        {
            "question": question.model_dump(),
            "tasks": [
                _described(task, request.user) | {"proposal": _proposal(task, question)}
                for task in tasks
            ],
            "today": today.count(),
        }
    )


@require_http_methods(["GET", "POST"])
@_api
def answers(request: HttpRequest, project: Project) -> HttpResponse:
    """POST gives or corrects an answer. GET lists the person's own, newest first."""
    question = read_question(project.label_config)
    if request.method == "POST":
        answer = AnswerRequest.model_validate_json(request.body)
        with transaction.atomic():
            task = task_for(answer.ticket, project, request.user)
            task = Task.objects.select_for_update().get(pk=task.pk)  # two tabs may send it at once
            # The loop closes a dispute that needs no ruling any more.
            is_stale = is_adjudication(project) and task.is_labeled and not _has_answer(task)
            save_answer(answer, task, request.user, question)
        is_told = is_stale and _has_answer(task)  # a skip is no ruling
        return JsonResponse({"saved": True} | ({"notice": _STALE_RULING} if is_told else {}))
    offset = HistoryRequest.model_validate(request.GET.dict()).offset
    own = _own_annotations(project, request.user).select_related("task__project")
    listed = [
        _described(annotation.task, request.user)
        | {"answer": read_answer(annotation, question).model_dump(), "at": annotation.created_at}
        for annotation in own.order_by("-created_at")[offset : offset + _ANSWERS_A_PAGE]
    ]
    return JsonResponse({"tasks": listed, "has_more": own.count() > offset + len(listed)})


@require_GET
@_api
def sound(request: HttpRequest, project: Project, ticket: str) -> HttpResponse:
    """The WAV file of a task that was put to this person. A header says where its clip lies."""
    task = task_for(ticket, project, request.user)
    span_s = clip_span_s(task)
    response = FileResponse(open_sound(task), content_type="audio/wav", filename="clip.wav")
    if span_s:
        response["Clip-Span"] = ",".join(map(str, span_s))
    return response


def _has_answer(task: Task) -> bool:
    return task.annotations.filter(was_cancelled=False).exists()


def _own_annotations(project: Project, user: User) -> Any:
    return Annotation.objects.filter(project=project, completed_by=user, task__data__has_key="task")


def _described(task: Task, user: User) -> dict[str, Any]:
    """All that an annotator learns of a task: no id, score or colleague's answer."""
    return {"ticket": ticket_for(task, user), "study_id": task.data.get("study_id")}


def _proposal(task: Task, question: Question) -> list[dict[str, Any]]:
    prediction = task.predictions.first()
    regions = read_regions(prediction.result, question) if prediction else []
    return [region.model_dump() for region in regions]
