"""Starts Label Studio under Cheroot, in place of Django's development server. Takes one line of JSON on stdin."""

import json
import os
import shutil
import sys
import threading
from pathlib import Path

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from label_studio import server


def end_with_parent() -> None:
    """Our stdin closes however cryloop ends, even when it is killed."""
    while os.read(0, 1):
        pass
    os._exit(0)


def prepare_database() -> None:
    """Migrating takes most of a minute, so the first empty database is kept for later projects."""
    database = Path(os.environ["LABEL_STUDIO_BASE_DATA_DIR"], "label_studio.sqlite3")
    empty, is_new = Path(sys.prefix, "empty.sqlite3"), not database.exists()
    if is_new and empty.exists():
        copy(empty, database)
    server._setup_env()
    server._apply_database_migrations()
    if is_new and not empty.exists():
        copy(database, empty)


def copy(source: Path, target: Path) -> None:
    shutil.copyfile(source, target.with_suffix(f".{os.getpid()}")).replace(target)


def main() -> None:
    order = json.loads(sys.stdin.readline())
    threading.Thread(target=end_with_parent, daemon=True).start()
    os.umask(0o077)
    prepare_database()
    server._create_user(server.parse_input_args(["start", "--enable-legacy-api-token"]), order["login"])
    application = server.get_wsgi_application()
    if shared := order["shared"]:
        secure = wsgi.Server((shared["host"], shared["port"]), application)
        secure.ssl_adapter = BuiltinSSLAdapter(shared["certificate"], shared["private_key"])
        secure.prepare()
        threading.Thread(target=secure.serve, daemon=True).start()
    wsgi.Server(("127.0.0.1", order["port"]), application).start()


if __name__ == "__main__":
    main()
