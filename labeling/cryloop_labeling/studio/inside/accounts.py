"""Logging in and signing up, for people who were removed or have lost their password.

Label Studio keeps a removed person's account, lets them log in, and refuses their address at
sign-up. Here they stay out until they are invited again, and then get the same account back.
"""

from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from organizations.models import Organization, OrganizationMember
from roles import is_lead, is_member
from users import forms
from users.functions import login
from users.models import User

_VOID = "This invitation is not valid any more. Ask the project's lead for a new one."


class LoginForm(forms.LoginForm):
    """Label Studio's form, which also refuses those who were removed."""

    def clean(self) -> dict[str, Any]:
        """Returns the checked fields, with the account under "user"."""
        cleaned = super().clean()
        if not is_member(cleaned["user"]):
            raise ValidationError("You were removed from the team. Ask for a new invitation.")
        return cleaned


class _PersonalTokens(PasswordResetTokenGenerator):
    """Tokens that work once, for three days, and end together with the team's invitation."""

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        return super()._make_hash_value(user, timestamp) + Organization.objects.first().token


def invitation_token(email: str) -> str:
    """The token with which `email` can sign up: a personal one if it has an account already."""
    if user := _annotator(email):
        return f"{user.pk}-{_PersonalTokens().make_token(user)}"
    return Organization.objects.first().token


def present_invitation() -> dict[str, str]:
    """The team's invitation, in the form in which Label Studio's API gives a new one."""
    token = Organization.objects.first().token
    return {"token": token, "invite_url": f"{reverse('user-signup')}?token={token}"}


def sign_up(request: HttpRequest) -> HttpResponse | None:
    """Gives an account back to its owner, or returns None for Label Studio's own sign-up.

    The team's invitation is known to colleagues, so with it the old password is needed too.
    A personal invitation sets a new password.
    """
    token = request.GET.get("token", "")
    is_posted = request.method == "POST"
    if request.user.is_authenticated or not (token or is_posted):
        return None
    invited = _personally_invited(token)
    if not invited and not constant_time_compare(token, Organization.objects.first().token):
        raise PermissionDenied(_VOID)
    if not is_posted:
        return None
    user = _annotator(request.POST.get("email", ""))
    password = request.POST.get("password", "").strip()  # as Label Studio's forms read it
    if invited:
        if user != invited:
            raise PermissionDenied(f"This invitation is for {invited.email}. Go back to enter it.")
        _check_strength(password)
    elif not user or is_member(user):
        return None
    elif not user.check_password(password):
        raise PermissionDenied(
            "This address had an account here. Go back and enter its password, or ask the "
            "project's lead for a personal invitation."
        )
    return _readmit(request, user, password)


def _annotator(email: str) -> User | None:
    user = User.objects.filter(email=email.strip().lower()).first()
    return user if user and not is_lead(user) else None


def _personally_invited(token: str) -> User | None:
    user_id, _, proof = token.partition("-")
    if not (proof and user_id.isdecimal()):
        return None
    user = User.objects.filter(pk=user_id).first()
    return user if _PersonalTokens().check_token(user, proof) else None


def _check_strength(password: str) -> None:
    try:
        validate_password(password)
    except ValidationError as error:
        raise PermissionDenied(f"{error.messages[0]} Go back to choose another.") from error


def _readmit(request: HttpRequest, user: User, password: str) -> HttpResponse:
    user.set_password(password)  # with a new salt, which ends every earlier session
    user.active_organization = Organization.objects.first()
    user.save()
    OrganizationMember.objects.filter(user=user).update(deleted_at=None)
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    return redirect("/cryloop/")
