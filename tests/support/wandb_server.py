"""A stand-in for a W&B server on loopback, which speaks as much of its protocol as cryloop uses."""

import gzip
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API_KEY = "5ec2e7" * 6 + "abcd"


@dataclass
class StoredRun:
    """What the server holds of one run. It keeps every row that it is sent, even twice."""

    facts: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)
    summary: dict = field(default_factory=dict)

    @property
    def config(self):
        return {key: item["value"] for key, item in json.loads(self.facts["config"]).items()}

    def column(self, key):
        return [row[key] for row in self.rows if key in row]


class WandbServer(ThreadingHTTPServer):
    """Set `status` for an outage or a refusal, and `is_silent` for a server that never answers."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = {}
        self.deleted = set()
        self.artifacts = []
        self.uploads = {}
        self.received = []  # the path and body of every request
        self.strays = []  # requests for any other host, which come here as to a proxy
        self.status = 200
        self.stream_status = 200  # for rows alone
        self.is_silent = False
        self.was_called = threading.Event()
        self.is_closing = threading.Event()

    def environment(self, home):
        """Returns the variables that send all of W&B's traffic here, and nowhere else."""
        proxies = {"http_proxy": self.url, "https_proxy": self.url, "no_proxy": "127.0.0.1"}
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            "WANDB_BASE_URL": self.url,
            "WANDB_API_KEY": API_KEY,
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_X_DISABLE_STATS": "true",
            "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": self.url,
            "WANDB_CONFIG_DIR": str(home),
            "WANDB_CACHE_DIR": str(home),
            "NETRC": str(home / "netrc"),
        }

    def delete(self, run_id):
        """Deletes a run, whose id can then never be used again."""
        del self.runs[run_id]
        self.deleted.add(run_id)

    def of_type(self, job_type):
        return [run for run in self.runs.values() if run.facts.get("jobType") == job_type]

    def graphql(self, operation, given):
        """Returns the status and the data that answer a query."""
        entity = {"id": "e", "name": given.get("entity") or "lab"}
        project = {"id": "p", "name": given.get("project"), "entity": entity}
        if operation == "UpsertBucket":
            name = given.get("name") or given["id"]
            if name in self.deleted:
                return 409, f"run {name} was previously created and deleted; try a new run id"
            run = self.runs.setdefault(name, StoredRun())
            run.facts |= {key: value for key, value in given.items() if value is not None}
            bucket = {"id": name, "name": name, "project": project}
            return 200, {"upsertBucket": {"bucket": bucket | {"historyLineCount": len(run.rows)}}}
        if operation == "RunResumeStatus":
            return 200, {"model": project | {"bucket": self._resumed(given["name"])}}
        if operation == "CreateRunFiles":
            files = [self._upload(name) for name in given["files"]]
            return 200, {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
        if operation == "CreateArtifact":
            self.artifacts.append(given["input"])
            artifact = {"id": "a", "state": "PENDING", "artifactSequence": {}}
            return 200, {"createArtifact": {"artifact": artifact}}
        if operation in ("CreateArtifactManifest", "UpdateArtifactManifest"):
            manifest = {"artifactManifest": {"id": "m", "file": self._upload("manifest")}}
            return 200, {operation[0].lower() + operation[1:]: manifest}
        if operation == "CreateArtifactFiles":
            nodes = [self._upload(file["name"]) for file in given["input"]["artifactFiles"]]
            edges = [{"node": node | {"artifact": {"id": "a"}}} for node in nodes]
            return 200, {"createArtifactFiles": {"files": {"edges": edges}}}
        viewer = {"id": "u", "entity": "lab", "username": "lead", "flags": "{}"}
        return 200, {"viewer": viewer, "project": None, "serverInfo": {"features": []}}

    def _upload(self, name):
        return {"name": name, "uploadUrl": f"{self.url}/upload/{name}", "uploadHeaders": []}

    def _resumed(self, name):
        if not (run := self.runs.get(name)):
            return None
        return {
            "id": name,
            "name": name,
            "summaryMetrics": json.dumps(run.summary),
            "logLineCount": 0,
            "eventsLineCount": 0,
            "historyLineCount": len(run.rows),
            "historyTail": json.dumps([json.dumps(row) for row in run.rows[-1:]]),
            "eventsTail": "[]",
            "config": run.facts.get("config", "{}"),
            "tags": [],
            "wandbConfig": '{"t": {}}',
        }

    def stream(self, name, files):
        run = self.runs[name]
        run.rows += map(json.loads, files.get("wandb-history.jsonl", {}).get("content", []))
        for line in files.get("wandb-summary.json", {}).get("content", []):
            run.summary = json.loads(line)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        if not self.path.startswith("/"):
            server.strays.append(self.path)
            return self._answer(403, {})
        server.received.append(self.path.encode() + b" " + body)
        server.was_called.set()
        if server.is_silent:
            return server.is_closing.wait()
        if server.status != 200:
            return self._answer(server.status, {"errors": [{"message": "no"}]})
        if self.path == "/graphql":
            query = json.loads(body)
            operation = query.get("operationName")
            status, data = server.graphql(operation, query.get("variables") or {})
            answer = {"data": data} if status == 200 else {"errors": [{"message": data}]}
            return self._answer(status, answer)
        if self.path.endswith("/file_stream"):
            if server.stream_status == 200:
                server.stream(self.path.split("/")[-2], json.loads(body).get("files") or {})
            return self._answer(server.stream_status, {})
        server.uploads[self.path.removeprefix("/upload/")] = body
        return self._answer(200, {})

    do_GET = do_PUT = do_CONNECT = do_POST

    def _answer(self, status, answer):
        text = json.dumps(answer).encode()
        with suppress(ConnectionError):  # the client may have been stopped
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

    def log_message(self, *_):
        pass


@contextmanager
def wandb_server():
    """Runs a server, and checks at the end that nothing tried to reach another host."""
    with WandbServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.is_closing.set()
            server.shutdown()
    assert not server.strays
