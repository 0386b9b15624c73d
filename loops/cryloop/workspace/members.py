"""Who is on the team, who adjudicates, and whose answers count."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cryloop.workspace.core import Workspace
from cryloop_labeling.revisions import standing
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store
from cryloop_platform.system.progress import warn

if TYPE_CHECKING:
    from cryloop_labeling.studio.annotator import StudioAnnotator

_NO_ROLES = (
    "Your own Label Studio still lets a removed person log in and read its invitation. "
    "Have its administrator deactivate or delete the account."
)


def name_adjudicator(workspace: Workspace, email: str) -> str:
    """Makes a member's word final in Adjudication from now on, and returns their address."""
    with _up_to_date(workspace) as studio:
        _, address = _member(studio, email)
        hand_over(workspace.store, address)
        studio.announce_adjudicator()
    return address


def hand_over(store: Store, adjudicator: str) -> None:
    """Ends the present adjudicator's term, so that their rulings stand, and begins another."""
    with store.transaction():
        term = (store.answers.last_id(), store.facts.adjudicator)
        store.facts.former_adjudicators = [*store.facts.former_adjudicators, term]
        store.facts.adjudicator = adjudicator


def remove_member(workspace: Workspace, email: str) -> str:
    """Ends a member's access, voids the invitation, and returns their address.

    Their answers and rulings stay. If they adjudicated, the lead takes that over.
    """
    facts = workspace.store.facts
    with _up_to_date(workspace) as studio:
        user, address = _member(studio, email)
        if address == facts.lead:
            raise UserError(f"{address} is the lead, whose account cryloop itself works with.")
        if address == facts.adjudicator:
            hand_over(workspace.store, facts.lead)
            studio.announce_adjudicator()
            warn(f"{facts.lead} adjudicates until `cryloop team adjudicator` names another.")
        studio.client.remove(user)
        if not studio.client.has_roles():
            warn(_NO_ROLES)
    return address


def set_aside(workspace: Workspace, annotator: str, aside: bool = True) -> None:
    """Stops counting someone's answers, so that others are asked, or counts them again."""
    store = workspace.store
    people = {person for said in standing(store.answers.all()).values() for person in said}
    named = {person for person in people if normalize_key(person) == normalize_key(annotator)}
    if not named:
        raise unknown("annotator", annotator, sorted(people))
    with store.transaction():
        before = set(store.facts.set_aside)
        store.facts.set_aside = sorted(before | named if aside else before - named)


@contextmanager
def _up_to_date(workspace: Workspace) -> Iterator["StudioAnnotator"]:
    """Yields the project's Label Studio, with all answers so far stored under the present roles."""
    from cryloop_labeling.studio.connect import open_studio

    with (
        open_studio(workspace.folder, workspace.store, workspace.settings) as (studio, _),
        workspace.lock("round"),
        studio.client.explained(),
    ):
        workspace.store.answers.record(studio.pull())
        yield studio


def _member(studio: "StudioAnnotator", email: str) -> tuple[int, str]:
    """The user id and address of the member whom `email` names."""
    members = studio.client.members()
    for user, address in members.items():
        if address.casefold() == email.strip().casefold():
            return user, address
    raise UserError(
        f"{email} is not on the team, which is {', '.join(sorted(members.values()))}.\n"
        "A newcomer signs up first, with the link from `cryloop team invite`."
    )
