"""People who use Label Studio over HTTP, with the requests that their browsers would send."""

import json
import secrets
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

import httpx

from cryloop.rounds.tasks import TaskPlanner
from cryloop_platform.store.records import Task

PASSWORD = "a long test password"


def new_address():
    """An address that no other test on the same server has used."""
    return f"{secrets.token_hex(4)}@example.org"


class Person:
    """One browser's cookies. `options` go to `httpx.Client`."""

    def __init__(self, url, email=None, **options):
        self.email = email or new_address()
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=120, **options)

    def _submit(self, address, password):
        self.http.get("/user/login/")
        form = {"email": self.email, "password": password}
        form["csrfmiddlewaretoken"] = self.http.cookies["csrftoken"]
        return self.http.post(address, data=form, headers={"Referer": str(self.http.base_url)})

    def sign_up(self, invitation, password=PASSWORD):
        """Returns the reply, which is a redirect if it worked."""
        return self._submit(invitation, password)

    def log_in(self, password=PASSWORD):
        """Returns the reply, which is a redirect if it worked."""
        return self._submit("/user/login/", password)

    def tickets(self, project):
        """Asks cryloop's page for the next tasks."""
        reply = self.http.post(f"/cryloop/api/{project}/next", json={}).raise_for_status()
        return [task["ticket"] for task in reply.json()["tasks"]]

    def answer(self, project, choice, ticket=None):
        """Answers the next task, or corrects that of `ticket`. No choice is a skip."""
        ticket = ticket or self.tickets(project)[0]
        body = {"ticket": ticket, "choice": choice, "seconds": 3}
        self.http.post(f"/cryloop/api/{project}/answers", json=body).raise_for_status()
        return ticket


def key_of(ticket):
    return ticket.partition("-")[0]


def join(studio, count):
    """People who have just signed up with the team's invitation."""
    people = [Person(studio.client.access.url) for _ in range(count)]
    for person in people:
        assert person.sign_up(studio.client.invitation()).is_redirect
    return people


def lead_of(server):
    """The lead of a server that cryloop runs, logged in."""
    login = json.loads(server.access.login_file.read_text())
    lead = Person(server.access.url, login["username"])
    assert lead.log_in(login["password"]).is_redirect
    return lead


@contextmanager
def personal_token(server):
    """A personal access token of the lead. It is revoked afterwards: an account can have one."""
    lead = lead_of(server)
    token = lead.http.post("/api/token/").json()["token"]
    try:
        yield token
    finally:
        lead.http.post("/api/token/blacklist/", json={"refresh": token}).raise_for_status()


def project_id(studio, queue="main"):
    return studio.projects()[queue]["id"]


def choice_result(choice):
    """What Label Studio's stock page sends for a chosen class."""
    value = {"choices": [choice]}
    return [{"from_name": "label", "to_name": "audio", "type": "choices", "value": value}]


class ChosenTasks:
    """A project whose tasks the test chooses, so that no model is trained."""

    def __init__(self, project, studio):
        self.project = project
        self.studio = studio
        self.flags = ["-p", project.folder, "--set", f"studio.url={studio.client.access.url}"]

    def ask(self, rows, purpose="train", wanted=1):
        """Queues a task for each of these rows of the corpus, and returns the tasks."""
        corpus = self.project.corpus()
        tasks = [Task(corpus.subject(row), purpose, 1, wanted) for row in rows]
        self.project.store.tasks.save(tasks)
        self.sync()
        return tasks

    def sync(self):
        """Does what the loop does between rounds, and returns what is settled."""
        store = self.project.store
        store.answers.record(self.studio.pull())
        store.tasks.save(
            TaskPlanner(self.project.settings, self.project.settled(), 1, None).disputes()
        )
        self.studio.push((settled := self.project.settled()).lacking())
        return settled


@contextmanager
def looping(project, **options):
    """`cryloop run` on a thread of this process. Yields the addresses that it would print."""
    stop, ready = threading.Event(), Future()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(
            lambda: project.reopen().run(on_ready=ready.set_result, stop=stop, **options)
        )
        try:
            wait([ready, run], return_when=FIRST_COMPLETED)
            if ready.done():
                yield ready.result()
        finally:
            stop.set()
            run.result()
