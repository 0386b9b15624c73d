"""What becomes of each kind of answer on the real server. None is dropped or counted twice."""

import numpy as np
import pytest
from playwright.sync_api import expect

from cryloop import Project
from cryloop_platform.data.levels import rows_of_subjects
from tests.support.audio import noise
from tests.support.labelling import (
    annotate,
    log_in,
    new_page,
    open_queue,
    press,
    queue_address,
    queued,
    wait_until_sent,
)
from tests.support.people import ChosenTasks, choice_result, join, key_of, lead_of, project_id
from tests.support.projects import write_manifest


@pytest.fixture
def ward(project, connect):
    return ChosenTasks(*connect(project))


def test_bad_audio_leaves_training_the_pool_and_the_test_set(labelled_project, connect, cli):
    ward = ChosenTasks(*connect(labelled_project))
    rows, before = ward.project.labelled(), ward.project.status()
    is_test, is_labelled = rows.corpus.is_test, rows.y >= 0
    kinds = (is_test, ~is_test & is_labelled, ~is_test & ~is_labelled)
    tasks = ward.ask([np.flatnonzero(kind)[0] for kind in kinds], purpose="gold")
    (anna,) = join(ward.studio, 1)
    queue = project_id(ward.studio)
    tickets = [anna.answer(queue, "bad audio") for _ in tasks]
    record = ward.project.round(ward.studio)

    status = ward.project.status()
    assert (status["bad_audio"], status["clips"]) == (3, before["clips"])
    assert status["test_labels"] == record["test_labels"] == before["test_labels"] - 1
    assert status["pool"] == record["pseudo"]["pool"] == before["pool"] - 1
    assert sum(status["labels"].values()) == sum(before["labels"].values()) - 2
    left = ward.project.labelled().corpus
    assert not rows_of_subjects(left, [task.subject for task in tasks]).any()
    assert "Bad audio: 3" in cli("status", *ward.flags)

    anna.answer(queue, "cry", tickets[2])
    assert ward.sync().labels[tasks[2].subject].class_id == 0
    assert ward.project.status()["bad_audio"] == 2


def test_a_skip_is_no_answer_until_it_is_answered(ward):
    ward.ask(range(3))
    (anna,) = join(ward.studio, 1)
    queue, client = project_id(ward.studio), ward.studio.client
    ticket = anna.answer(queue, None)
    # On the stock page, a skip keeps whatever was chosen, and stays marked as a skip when edited.
    annotate(client, queued(ward.studio)[1], "babble", was_cancelled=True)
    stock = annotate(client, queued(ward.studio)[2], None, was_cancelled=True)
    ward.sync()
    assert ward.project.status()["skipped"] == 3
    assert [(row["answers"], row["skips"]) for row in ward.project.team()["annotators"]] == [
        (0, 1),
        (0, 2),
    ]
    anna.answer(queue, "cry", ticket)
    client.sdk.annotations.update(stock.id, result=choice_result("background"))
    ward.sync()
    status = ward.project.status()
    assert (status["skipped"], status["labels"]) == (1, {"cry": 1, "babble": 0, "background": 1})
    assert len(anna.tickets(queue)) == 1


def test_an_answer_that_fits_no_class_is_asked_again_even_of_the_same_person(ward, server):
    (task,) = ward.ask([0])
    client, lead, queue = ward.studio.client, lead_of(server), project_id(ward.studio)
    given = annotate(client, queued(ward.studio)[0], "cry")
    assert ward.sync().labels and not lead.tickets(queue)
    client.sdk.annotations.update(given.id, result=choice_result("no such class"))
    for _ in range(2):
        assert not ward.sync().labels and len(queued(ward.studio)) == 2
    assert key_of(lead.answer(queue, "babble")) == task.key
    assert ward.sync().labels[task.subject].class_id == 1 and not lead.tickets(queue)


def test_a_correction_changes_only_ones_own_answer(ward):
    (task,) = ward.ask([0], wanted=2)
    anna, ben = join(ward.studio, 2)
    queue = project_id(ward.studio)
    anna.answer(queue, "cry")
    ben.answer(queue, "background", ben.answer(queue, "babble"))

    def said():
        return {who: answer.class_id for who, answer in ward.sync().answers[task.key].items()}

    assert said() == {anna.email: 0, ben.email: 2}
    # The table opens the first answer, whoever gave it. Saving it there is the editor's answer.
    first = queued(ward.studio)[0]["annotations"][0]
    ward.studio.client.sdk.annotations.update(first["id"], result=first["result"])
    assert said().items() > {anna.email: 0, ben.email: 2}.items() and len(said()) == 3


def test_rulings_outlast_a_change_of_adjudicator(ward, cli):
    tasks = ward.ask(range(3))
    anna, first, second = join(ward.studio, 3)
    for _ in range(2):
        anna.answer(project_id(ward.studio), "unsure")
    ward.sync()
    disputes = project_id(ward.studio, "adjudication")
    annotate(ward.studio.client, queued(ward.studio, "adjudication")[0], "cry")
    cli("team", "adjudicator", first.email, *ward.flags)
    first.answer(disputes, "babble")  # not pulled before the change
    cli("team", "adjudicator", second.email, *ward.flags)
    anna.answer(project_id(ward.studio), "unsure")
    ward.sync()
    second.answer(disputes, "background")
    cli("team", "remove", second.email, *ward.flags)
    settled = ward.sync()
    assert [settled.labels[task.subject].class_id for task in tasks] == [0, 1, 2]
    assert not settled.lacking()


def test_an_answer_to_a_task_that_was_withdrawn_meanwhile_is_stored(ward, tmp_path):
    (task,) = ward.ask([0])
    anna, ben = join(ward.studio, 2)
    queue = project_id(ward.studio)
    (ticket,) = anna.tickets(queue)
    path = ward.project.store.recordings.get(task.subject.recording).path
    ward.project.ingest(write_manifest(tmp_path / "records.csv", [(path, path.parent.name, "cry")]))
    assert not ward.sync().lacking() and not anna.tickets(queue) and not ben.tickets(queue)
    ward.sync()
    anna.answer(queue, "babble", ticket)
    assert ward.sync().labels[task.subject].class_id == 1


@pytest.mark.parametrize("has_loop_seen_it", [False, True])
def test_a_ruling_after_a_correction_that_ended_the_dispute_overrides_nothing(
    ward, server, has_loop_seen_it
):
    (task,) = ward.ask([0])
    (anna,), lead = join(ward.studio, 1), lead_of(server)
    queue = project_id(ward.studio)
    ticket = anna.answer(queue, "unsure")
    ward.sync()
    disputes = project_id(ward.studio, "adjudication")
    (stale,) = lead.tickets(disputes)
    anna.answer(queue, "cry", ticket)
    if has_loop_seen_it:
        ward.sync()
    lead.answer(disputes, "babble", stale)
    settled = ward.sync()
    assert settled.labels[task.subject].class_id == 0 and not settled.lacking()
    anna.answer(queue, "unsure", ticket)
    assert ward.sync().labels[task.subject].class_id == 1


def test_the_page_tells_an_adjudicator_that_a_dispute_had_ended(ward, server, browser):
    ward.ask(range(2))
    (anna,), queue = join(ward.studio, 1), project_id(ward.studio)
    tickets = {key_of(t): t for t in (anna.answer(queue, "unsure") for _ in range(2))}
    ward.sync()
    page = log_in(new_page(browser), server.access.url, server.access.login_file)
    open_queue(page, queue_address(ward.studio, "adjudication"))
    dispute = press(page, "2")
    wait_until_sent(page)
    expect(page.locator("#notice")).to_have_text("")

    tasks = ward.sync().tasks
    subject = next(task.subject for task in tasks if task.key == dispute)
    asked = next(t for t in tasks if t.subject == subject and t.key in tickets)
    anna.answer(queue, "cry", tickets[asked.key])
    ward.sync()
    press(page, "2")
    expect(page.locator("#notice")).to_contain_text("That dispute had already ended")


def test_a_dispute_ends_with_a_correction_or_is_counted_as_unresolved(ward, cli):
    corrected, hopeless = ward.ask(range(2))
    anna, judge = join(ward.studio, 2)
    queue = project_id(ward.studio)
    ticket = anna.answer(queue, "unsure")
    anna.answer(queue, "unsure")
    ward.sync()
    cli("team", "adjudicator", judge.email, *ward.flags)
    disputes = project_id(ward.studio, "adjudication")
    assert len(judge.tickets(disputes)) == 2

    anna.answer(queue, "cry", ticket)
    ward.sync()
    assert len(judge.tickets(disputes)) == 1
    judge.answer(disputes, "unsure")
    settled, status = ward.sync(), ward.project.status()
    assert settled.labels[corrected.subject].class_id == 0
    assert settled.unresolved == {hopeless.subject}
    assert (status["unresolved"], status["disputed"], status["queued"]) == (1, 0, 0)

    anna.answer(queue, "unsure", ticket)
    ward.sync()
    assert len(judge.tickets(disputes)) == 1
    with ward.project.lock("run"):
        assert "Adjudication" in ward.project.status()["next"]


def test_six_rulings_do_not_yet_settle_a_disagreement(ward):
    tasks = ward.ask(range(7), wanted=2)
    anna, ben = join(ward.studio, 2)
    queue = project_id(ward.studio)
    for _ in tasks:
        anna.answer(queue, "cry")
        ben.answer(queue, "babble")
    ward.sync()
    for dispute in queued(ward.studio, "adjudication")[:6]:
        annotate(ward.studio.client, dispute, "cry")
    settled = ward.sync()
    assert settled.disputed == {tasks[-1].subject} and len(settled.lacking()) == 1


def test_a_finished_infant_project_has_asked_about_every_infant(tmp_path, quick, connect):
    for infant in range(13):
        noise(tmp_path / f"in/ST-{infant}/a.wav")
    overrides = [*quick, "selection.batch=6", "selection.test_share=0.1"]
    project, studio = connect(
        Project.init(tmp_path / "p", ["healthy", "sepsis"], "infant", overrides=overrides)
    )
    project.ingest(tmp_path / "in", infant_from="folder")
    project.round(studio)
    (anna,) = join(studio, 1)
    queue = project_id(studio)
    choices = iter(["no record", "another diagnosis", *["healthy", "sepsis"] * 6])
    while anna.tickets(queue):
        while tickets := anna.tickets(queue):
            anna.answer(queue, next(choices), tickets[0])
        project.round(studio)
    status = project.status()
    assert len({task.subject for task in project.store.tasks.all()}) == 13
    assert (status["no_diagnosis"], sum(status["labels"].values()), status["pool"]) == (2, 11, 0)
    assert status["infants"] == 13 and status["test_infants"] > 2
