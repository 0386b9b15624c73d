"""What each role may and may not do on the server that cryloop runs."""

import re
import sqlite3
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.labelling import (
    log_in,
    new_annotator,
    new_page,
    open_queue,
    press,
    queue_address,
    queued,
    screenshot,
    sign_up,
    wait_until_sent,
)
from tests.support.people import (
    PASSWORD,
    ChosenTasks,
    Person,
    join,
    lead_of,
    new_address,
    project_id,
)


@pytest.fixture
def ward(project, connect):
    return ChosenTasks(*connect(project))


def stored_token(server, email):
    """An annotator's legacy token, which Label Studio's stock pages would have shown them."""
    with closing(sqlite3.connect(server.folder / "data/label_studio.sqlite3")) as database:
        query = "SELECT key FROM authtoken_token JOIN htx_user u ON u.id = user_id WHERE email = ?"
        return {"Authorization": f"Token {database.execute(query, [email]).fetchone()[0]}"}


def lead_only_requests(queue, task):
    """With the task's first annotation as the colleague's answer."""
    one, answer = task["id"], task["annotations"][0]["id"]
    return [
        # colleagues and their answers
        ("GET", f"/api/tasks/{one}/"),
        ("GET", f"/api/tasks/{one}"),
        ("GET", f"/api/tasks/?project={queue}&fields=all"),
        ("GET", f"/api/tasks/{one}/annotations/"),
        ("GET", f"/api/annotations/{answer}/"),
        ("PATCH", f"/api/annotations/{answer}/"),
        ("POST", f"/api/tasks/{one}/annotations/"),
        ("POST", f"/api/dm/actions?id=next_task&project={queue}"),
        ("GET", "/api/users/"),
        ("GET", "/api/organizations/1/memberships"),
        # inviting
        ("GET", "/api/invite"),
        ("GET", "/api/invite?email=colleague@example.org"),
        ("POST", "/api/invite/reset-token"),
        ("POST", "/api/users/"),
        # exporting
        ("GET", f"/api/projects/{queue}/export?exportType=JSON"),
        ("POST", f"/api/projects/{queue}/exports/"),
        # deleting
        ("DELETE", f"/api/annotations/{answer}/"),
        ("DELETE", f"/api/tasks/{one}/"),
        ("DELETE", f"/api/projects/{queue}/"),
        ("DELETE", "/api/organizations/1/memberships/1/"),
        # settings
        ("PATCH", f"/api/projects/{queue}/"),
        ("POST", "/api/projects/"),
        ("POST", "/api/dm/views/"),
        ("POST", "/api/webhooks/"),
        ("POST", "/api/storages/localfiles/"),
        ("POST", "/api/token/"),
        ("POST", "/api/jwt/settings"),
        # audio
        ("GET", task["data"]["audio"]),
        ("GET", f"/api/projects/{queue}/file-uploads?all=true"),
    ]


def test_the_api_refuses_an_annotator_all_but_their_own_work(ward, server):
    ward.ask(range(3))
    anna, ben = join(ward.studio, 2)
    queue = project_id(ward.studio)
    bens = ben.answer(queue, "cry")
    before, invitation = queued(ward.studio), ward.studio.client.invitation()
    token = stored_token(server, anna.email)
    stranger = Person(server.access.url)
    for method, path in lead_only_requests(queue, before[0]):
        statuses = (
            anna.http.request(method, path).status_code,
            stranger.http.request(method, path, headers=token).status_code,
            stranger.http.request(method, path).status_code,
        )
        assert statuses == (403, 403, 401), (method, path)
    assert anna.http.get(f"/cryloop/api/{queue}/sound/{bens}").status_code == 403
    assert anna.http.get(f"/cryloop/api/{queue}/answers").json()["tasks"] == []
    assert queued(ward.studio) == before and ward.studio.client.invitation() == invitation

    own = anna.answer(queue, "babble")
    assert anna.http.get(f"/cryloop/api/{queue}/sound/{own}").content.startswith(b"RIFF")


def test_every_page_of_label_studio_leads_an_annotator_back_to_their_queue(ward, browser, server):
    ward.ask(range(2))
    queue, url = project_id(ward.studio), server.access.url
    invitation = ward.studio.client.invitation()
    page = new_annotator(browser, ward.studio)
    inside = ["data", "data?task=1", "data?labeling=1", "data/export", "settings/danger-zone"]
    pages = ["", "projects/", "organization/", "people/", "user/account/", "admin/", "version/"]
    for path in pages:
        assert re.fullmatch(rf"{url}/cryloop/\d+/", page.request.get(f"{url}/{path}").url), path
    for part in inside:
        landing = page.request.get(f"{url}/projects/{queue}/{part}").url
        assert landing == queue_address(ward.studio), part
    assert open_queue(page, f"{url}/projects/{queue}/settings/")
    assert ward.studio.client.invitation() == invitation
    assert page.request.post(f"{url}/organization/").status == 403


def test_only_the_adjudicator_and_the_lead_reach_adjudication(ward, cli, server):
    ward.ask([0])
    anna, judge = join(ward.studio, 2)
    anna.answer(project_id(ward.studio), "unsure")
    ward.sync()
    disputes = project_id(ward.studio, "adjudication")
    lead = lead_of(server)

    def reaching():
        admitted = []
        for person in (anna, judge, lead):
            page = person.http.get(f"/cryloop/{disputes}/").status_code
            assert person.http.get(f"/cryloop/api/{disputes}/answers").status_code == page
            assert page in (200, 403)
            if page == 200:
                admitted.append(person)
        return admitted

    assert reaching() == [lead]
    cli("team", "adjudicator", judge.email.upper(), *ward.flags)
    assert reaching() == [judge, lead]
    assert "not on the team" in cli("team", "adjudicator", "x@y.org", *ward.flags, fails=True)
    cli("team", "adjudicator", anna.email, *ward.flags)
    assert reaching() == [anna, lead]

    cli("team", "remove", anna.email, *ward.flags)
    anna.sign_up(ward.studio.client.invitation())
    assert reaching() == [lead]
    lead.answer(disputes, "cry")
    assert not ward.sync().disputed and ward.project.status()["labels"]["cry"] == 1


def test_removal_changes_no_figure_and_a_new_invitation_undoes_it(ward, cli, server):
    ward.ask(range(3), wanted=2)
    anna, ben = join(ward.studio, 2)
    queue = project_id(ward.studio)
    for hers, his in [("cry", "cry"), ("cry", "babble"), ("babble", "background")]:
        ticket = anna.answer(queue, hers)
        ben.answer(queue, his)
    ward.sync()

    def figures():
        ward.sync()
        return ward.project.team(), ward.project.status(), ward.project.store.answers.all()

    before, old_invitation = figures(), ward.studio.client.invitation()
    old_cookies = dict(anna.http.cookies)
    assert "is the lead" in cli("team", "remove", "lead@cryloop.invalid", *ward.flags, fails=True)
    cli("team", "remove", anna.email, *ward.flags)
    assert figures() == before and before[1]["disputed"] == 2
    ward.project.store.facts.set_emails_at(server.access.url, {})  # as after the repair of format 1
    assert figures() == before

    sound = f"/cryloop/api/{queue}/sound/{ticket}"
    assert anna.http.get(sound).status_code == 401
    assert anna.http.get("/api/invite", headers=stored_token(server, anna.email)).status_code == 401
    assert "You were removed" in anna.log_in().text and anna.http.get(sound).status_code == 401
    for person in (anna, Person(server.access.url)):
        refused = person.sign_up(old_invitation)
        assert refused.status_code == 403 and "not valid any more" in refused.text
    assert "not on the team" in cli("team", "remove", anna.email, *ward.flags, fails=True)

    invitation = cli("team", "invite", *ward.flags, "--json")["invitation"]
    assert anna.sign_up(invitation, "a colleague's guess").status_code == 403
    assert anna.sign_up(invitation).is_redirect and figures() == before
    assert httpx.get(server.access.url + sound, cookies=old_cookies).status_code == 401
    anna.answer(queue, "background", ticket)
    assert len(ward.sync().disputed) == 1
    assert {row["answers"] for row in ward.project.team()["annotators"]} == {3}


def test_invite_members_shows_the_invitation_and_only_a_command_voids_it(
    ward, cli, browser, server
):
    invitation = ward.studio.client.invitation()
    page = log_in(new_page(browser), server.access.url, server.access.login_file)
    page.goto(server.access.url)
    page.get_by_role("button", name="Invite Members").click()
    for stock in (page.locator(".lsf-heidy-tip"), page.get_by_text("have full access")):
        expect(stock).to_be_attached()
        expect(stock).to_be_hidden()
    screenshot(page, "invite")
    expect(page.locator("input[readonly]")).to_have_value(invitation)
    expect(page.get_by_text("Reset Link")).to_be_hidden()
    assert ward.studio.client.invitation() == invitation

    new = cli("team", "invite", "--new", *ward.flags, "--json")["invitation"]
    assert Person(server.access.url).sign_up(invitation).status_code == 403
    assert Person(server.access.url).sign_up(new).is_redirect


def test_a_personal_invitation_sets_a_new_password_once(ward, cli, server):
    (anna,) = join(ward.studio, 1)
    cli("team", "remove", anna.email, *ward.flags)
    link = cli("team", "invite", anna.email, *ward.flags, "--json")["invitation"]
    assert Person(server.access.url).sign_up(link).status_code == 403
    assert anna.sign_up(link, "short").status_code == 403
    assert anna.sign_up(link, "a new long password").is_redirect
    elsewhere = Person(server.access.url, anna.email)
    assert elsewhere.sign_up(link, "yet another password").status_code == 403
    assert not elsewhere.log_in(PASSWORD).is_redirect
    assert elsewhere.log_in("a new long password").is_redirect


def test_what_a_removed_person_sees_in_their_browser(ward, cli, browser, server):
    first, _ = ward.ask(range(2))
    email, invitation = new_address(), ward.studio.client.invitation()
    page = sign_up(new_page(browser), f"{invitation}&next=/health/", email)
    assert open_queue(page, queue_address(ward.studio)) == first.key
    press(page, "1")
    wait_until_sent(page)
    cli("team", "remove", email, *ward.flags)

    page.goto(queue_address(ward.studio))
    page.fill("[name=email]", email)
    page.fill("[name=password]", PASSWORD)
    page.click("button[type=submit]")
    expect(page.get_by_role("alert")).to_contain_text("You were removed")
    page.goto(invitation)
    expect(page.get_by_text("This invitation is not valid any more")).to_be_visible()

    sign_up(page, ward.studio.client.invitation(), email)
    assert open_queue(page, queue_address(ward.studio)) not in (None, first.key)
