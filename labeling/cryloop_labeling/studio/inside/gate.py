"""The middleware that enforces roles: whatever is not named here is for the lead alone.

Rules go by the route that Django matched. Some of Label Studio's patterns match anywhere in a
path, so the path itself says little about which view will run.
"""

import re
from collections.abc import Callable

import accounts
from django.contrib import auth
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed
from roles import is_lead, is_member
from users.models import User

_PUBLIC_ROUTES = (
    "^user/login/",
    "^logout/?$",
    "health/",
    "^static/(?P<path>.*)$",
    r"^favicon\.ico$",
    "^api/token/refresh/",  # the token that it gives passes this gate like any other
)
_SIGN_UP_ROUTE = "^user/signup/"
_INVITATION_ROUTE = "^api/invite"
_NEW_INVITATION_ROUTE = "^api/invite/reset-token"
_LABELLING_ROUTES = "cryloop/"  # their views check each task and answer themselves
_API_PATHS = ("/api/", "/data/", "/cryloop/api/")  # refused in JSON, and never redirected
_LEAD_ONLY = "Only the project's lead may do this."


class Gate:
    """Lets the lead use all of Label Studio, and other members the labelling page."""

    def __init__(self, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        self.respond = respond

    def __call__(self, request: HttpRequest) -> HttpResponse:
        """Adds the header by which cryloop tells this server from a stock one."""
        response = self.respond(request)
        response["Cryloop-Roles"] = "enforced"
        return response

    def process_view(self, request: HttpRequest, *_: object) -> HttpResponse | None:
        """Returns a response in place of the view's, or None to let the view run."""
        if request.user.is_authenticated and not is_member(request.user):
            auth.logout(request)
        route = request.resolver_match.route
        if route in _PUBLIC_ROUTES:
            return None
        if route == _SIGN_UP_ROUTE:
            return accounts.sign_up(request)
        if route.startswith(_LABELLING_ROUTES):
            return None if request.user.is_authenticated else _ask_to_log_in(request)
        user = _token_holder(request) or request.user
        if not is_member(user):
            return _ask_to_log_in(request)
        if not is_lead(user):
            return _turn_away(request)
        if route == _INVITATION_ROUTE and "email" in request.GET:
            return JsonResponse({"token": accounts.invitation_token(request.GET["email"])})
        # Label Studio's dialog Invite Members asks for a new invitation whenever it opens.
        if route == _NEW_INVITATION_ROUTE and auth.SESSION_KEY in request.session:
            return JsonResponse(accounts.present_invitation())
        return None


def _token_holder(request: HttpRequest) -> User | None:
    """The owner of a legacy token, which Label Studio would read only inside the view."""
    try:
        found = TokenAuthentication().authenticate(request)
    except AuthenticationFailed:
        return None
    return found[0] if found else None


def _ask_to_log_in(request: HttpRequest) -> HttpResponse:
    if request.path.startswith(_API_PATHS):
        return JsonResponse({"detail": "Log in first."}, status=401)
    return redirect_to_login(request.get_full_path())


def _turn_away(request: HttpRequest) -> HttpResponse:
    """Refuses an annotator. Label Studio's pages lead to the labelling page instead."""
    if request.path.startswith(_API_PATHS):
        return JsonResponse({"detail": _LEAD_ONLY}, status=403)
    if request.method != "GET":
        raise PermissionDenied(_LEAD_ONLY)
    project = re.match(r"/projects/(\d+)", request.path)
    return redirect(f"/cryloop/{project[1]}/" if project else "/cryloop/")
