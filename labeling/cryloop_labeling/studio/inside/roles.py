"""Who is the lead, who adjudicates, and which queues each person may work on.

cryloop marks its projects in their descriptions, and names the adjudicator in that of
Adjudication. Only the lead can change a description.
"""

import re

from organizations.models import OrganizationMember
from projects.models import Project
from users.models import User

# These two lines are written by `studio/annotator.py`, which cannot be imported here.
_MARKER = re.compile(r"\[\w+ (main|adjudication)\]")
_ADJUDICATOR = re.compile(r"^Adjudicator: (\S+)$", re.MULTILINE)


def is_member(user: User) -> bool:
    """Whether the user is logged in and has not been removed."""
    if not user.is_authenticated:
        return False
    return OrganizationMember.objects.filter(user=user, deleted_at=None).exists()


def is_lead(user: User) -> bool:
    """Whether this is the account with which the server was started. Signing up gives no such."""
    return user.is_superuser


def is_adjudication(project: Project) -> bool:
    """Whether the project is a queue of disputes."""
    return _queue_name(project) == "adjudication"


def queues_for(user: User) -> list[Project]:
    """The projects in which a member may answer tasks, with the main queues first."""
    projects = Project.objects.order_by("id")
    allowed = [project for project in projects if _may_answer(user, project)]
    return sorted(allowed, key=is_adjudication)


def _queue_name(project: Project) -> str | None:
    marker = _MARKER.search(project.description or "")
    return marker[1] if marker else None


def _may_answer(user: User, project: Project) -> bool:
    if is_adjudication(project):
        return is_lead(user) or user.email.lower() in _ADJUDICATOR.findall(project.description)
    return _queue_name(project) == "main"
