"""PostgreSQL from Debian's package, and Label Studio on it as docker-compose.yml starts it."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import yaml

from cryloop_labeling.studio.server import install
from tests.support.processes import free_port, wait_for

ROOT = Path(__file__).parents[2]
DOT_ENV = {
    "LEAD_EMAIL": "Lead@Example.org",
    "LEAD_PASSWORD": "the lead's test password",
    "STUDIO_TOKEN": "5" * 40,
    "DATABASE_PASSWORD": "unused",
}


def postgres_programs():
    """The folder of PostgreSQL's programs, or None."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


@contextmanager
def cluster():
    """Yields the port of a new cluster on loopback, with a user and a database named studio."""
    user = "postgres" if os.getuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.getuid())

        def run(program, *words):
            command = [postgres_programs() / program, *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "data", "--username=studio", "--auth=trust", "--encoding=UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "start", "--pgdata=data", "--log=log", "--timeout=600", "-o", options)
        try:
            run("createdb", "studio", "--host=127.0.0.1", f"--port={port}", "--username=studio")
            yield port
        finally:
            run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")


@contextmanager
def compose_studio(database_port, folder, *options):
    """Runs the command of Compose's service `studio`, with its variables. Yields its address."""
    service = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["studio"]
    variables = {
        name: re.sub(r"\$\{(\w+).*\}", lambda found: DOT_ENV[found[1]], value)
        for name, value in service["environment"].items()
    }
    variables |= {
        "POSTGRE_HOST": "127.0.0.1",
        "POSTGRE_PORT": str(database_port),
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
    }
    script = ROOT / Path(service["command"][1]).relative_to("/source")
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [install(), script, "127.0.0.1", str(port), "--with-parent", *options]

    def is_up():
        assert process.poll() is None, "Label Studio did not start"
        try:
            return httpx.get(f"{url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE) as process:
        wait_for(is_up, 900)
        yield url
