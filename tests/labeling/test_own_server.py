"""A team's own Label Studio on PostgreSQL: a stock one, and that of Docker Compose."""

import itertools

import pytest

from cryloop import Project
from cryloop_labeling.studio.annotator import StudioAnnotator
from cryloop_labeling.studio.client import Client
from cryloop_labeling.studio.server import TOKEN_VARIABLE, Access
from tests.support.labelling import (
    new_page,
    open_stock_queue,
    queued,
    sign_up,
    submit_on_stock_page,
)
from tests.support.people import (
    ChosenTasks,
    Person,
    choice_result,
    join,
    key_of,
    looping,
    new_address,
    project_id,
)
from tests.support.postgres import DOT_ENV, compose_studio
from tests.support.processes import wait_for


@pytest.fixture(scope="module")
def stock_url(postgres, tmp_path_factory):
    with compose_studio(postgres, tmp_path_factory.mktemp("stock"), "--stock") as url:
        yield url


@pytest.fixture
def ward_at(project, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, DOT_ENV["STUDIO_TOKEN"])

    def connected(url):
        there = Project(project.folder, overrides=[f"studio.url={url}", "team.overlap_share=0"])
        client = Client(Access(url, DOT_ENV["STUDIO_TOKEN"], url))
        return ChosenTasks(there, StudioAnnotator(client, there.store, there.settings, "test"))

    return connected


def take(person, project):
    """What the stock page is given behind "Label All Tasks", or None."""
    reply = person.http.post(f"/api/dm/actions?id=next_task&project={project}", json={})
    return reply.json() if reply.is_success else None


def give(person, task, choice, **fields):
    body = {"result": choice_result(choice) if choice else [], "lead_time": 3, **fields}
    reply = person.http.post(f"/api/tasks/{task['id']}/annotations/", json=body)
    return reply.raise_for_status().json()


def test_a_whole_round_on_a_stock_server_serves_picks_in_order(ward_at, stock_url, browser):
    ward = ward_at(stock_url)
    store = ward.project.store
    reserve = ward.ask(range(13), purpose="reserve")
    anna, ben = join(ward.studio, 2)
    queue = project_id(ward.studio)
    on_screen = take(anna, queue)

    with looping(ward.project) as ready:
        picks = [task.key for task in store.tasks.all() if task not in reserve]
        give(anna, on_screen, "cry")  # its task has been moved behind the picks meanwhile
        page = sign_up(new_page(browser), ready["invitation"], new_address())
        served = [open_stock_queue(page, ready["queue"])]
        choices = itertools.cycle(["cry", "babble"])
        for _ in range(2):
            at_once = [take(anna, queue), take(ben, queue)]
            give(anna, at_once[0], next(choices))
            give(ben, at_once[1], next(choices))
            served += at_once
        served.append(submit_on_stock_page(page, "3"))
        assert [task["data"]["task"] for task in served] == picks[:6]
        wait_for(lambda: store.rounds.all()[-1]["has_model"])

    assert sum(ward.project.status()["labels"].values()) == 6
    waiting = [task for task in queued(ward.studio) if not task["is_labeled"]]
    waiting.sort(key=lambda task: task["id"])
    later = [task.key for task in store.tasks.all() if task not in reserve]
    behind = [task.key for task in reserve[1:]]
    assert [task["data"]["task"] for task in waiting] == later[5:] + behind and len(later) == 20
    assert anna.http.get(waiting[-1]["data"]["audio"]).content.startswith(b"RIFF")


def test_what_holds_on_a_stock_server_without_roles(ward_at, stock_url, cli, caplog):
    ward = ward_at(stock_url)
    skipped, corrected, ruled = ward.ask(range(3))
    anna, judge = join(ward.studio, 2)
    queue = project_id(ward.studio)
    cli("team", "adjudicator", judge.email, *ward.flags)
    skip = give(anna, take(anna, queue), None, was_cancelled=True)
    unsure = give(anna, take(anna, queue), "unsure")
    give(anna, take(anna, queue), "unsure")
    assert len(ward.sync().disputed) == 2

    for given in (skip, unsure):
        anna.http.patch(f"/api/annotations/{given['id']}/", json={"result": choice_result("cry")})
    ward.sync()
    disputes = project_id(ward.studio, "adjudication")
    give(anna, take(anna, disputes), "unsure")  # she can reach it, but her word is not final
    assert ward.sync().disputed == {ruled.subject}
    give(judge, take(judge, disputes), "babble")
    labels = ward.sync().labels
    assert [labels[task.subject].class_id for task in (skipped, corrected, ruled)] == [0, 0, 1]
    assert take(judge, disputes) is None and take(judge, queue) is None

    before = ward.project.team(), ward.project.store.answers.all()
    cli("team", "remove", anna.email, *ward.flags)
    ward.sync()
    assert (ward.project.team(), ward.project.store.answers.all()) == before
    assert "still lets a removed person log in" in caplog.text
    assert not anna.http.get(queued(ward.studio)[0]["data"]["audio"]).is_success


def test_the_server_of_docker_compose_has_roles_and_takes_capitals_in_the_leads_address(
    ward_at, postgres, tmp_path
):
    with compose_studio(postgres, tmp_path) as url:
        lead = Person(url, DOT_ENV["LEAD_EMAIL"])
        assert lead.log_in(DOT_ENV["LEAD_PASSWORD"]).is_redirect
        assert lead.http.get("/api/users/").is_success
        ward = ward_at(url)
        tasks = ward.ask(range(4))
        anna, ben = join(ward.studio, 2)
        queue = project_id(ward.studio)
        assert anna.http.get(f"/api/projects/{queue}/export").status_code == 403
        tickets = anna.tickets(queue) + ben.tickets(queue)
        assert [key_of(ticket) for ticket in tickets] == [task.key for task in tasks]
        anna.answer(queue, "babble")
        assert ward.sync().labels[tasks[0].subject].class_id == 1
