"""Starts Label Studio under Cheroot, with its calls home off.

The lead's account comes from LABEL_STUDIO_USERNAME, LABEL_STUDIO_PASSWORD and
LABEL_STUDIO_USER_TOKEN.
"""

import argparse
import os
import secrets
import shutil
import sys
import threading
from pathlib import Path

QUIET = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    "CORS_ALLOW_ALL_ORIGINS": "false",
    "TASK_LOCK_TTL": "600",  # a closed tab frees its task after ten minutes, not after a day
}


def end_with_parent() -> None:
    """Ends this process when its stdin closes, as it does even when cryloop is killed."""
    while os.read(0, 1):
        pass
    os._exit(0)


def copy(source: Path, target: Path) -> None:
    """Copies a file so that the target is never seen half written."""
    shutil.copyfile(source, target.with_suffix(f".{os.getpid()}")).replace(target)


def session_key(folder: Path) -> str:
    """The key that signs sessions, made on first use.

    Label Studio cannot read back one in fifty of the keys that it draws itself, and a restart
    then logs everyone out.
    """
    if not (path := folder / "session.key").exists():
        (partial := path.with_suffix(".partial")).write_text(secrets.token_hex(32))
        partial.replace(path)
    return path.read_text()


def create_lead() -> None:
    """Makes the lead's account, under its address in lower case, as the login form reads it."""
    from label_studio import server
    from users.models import User

    email = os.environ["LABEL_STUDIO_USERNAME"].strip().lower()
    if not User.objects.filter(email=email).exists():
        User.objects.filter(email__iexact=email).update(email=email)  # one stored with capitals
    words = ["start", "--enable-legacy-api-token", f"--username={email}"]
    server._create_user(server.parse_input_args(words), {})


def application(settings_module: str) -> object:
    """Prepares the database and the lead's account, and returns the WSGI application."""
    folder = Path(os.environ["LABEL_STUDIO_BASE_DATA_DIR"])
    os.environ["SECRET_KEY"] = session_key(folder)
    os.environ.update({f"LABEL_STUDIO_{name}": value for name, value in QUIET.items()})
    os.environ.update(DJANGO_SETTINGS_MODULE=settings_module, LOG_LEVEL="WARNING")
    from label_studio import server

    # Migrating takes most of a minute, so the first empty database is kept for later projects.
    database = folder / "label_studio.sqlite3"
    empty = Path(sys.prefix, "empty.sqlite3")
    is_new = not database.exists() and "DJANGO_DB" not in os.environ
    if is_new and empty.exists():
        copy(empty, database)
    server._setup_env()
    server._apply_database_migrations()
    if is_new and not empty.exists():
        copy(database, empty)
    create_lead()
    return server.get_wsgi_application()


def main() -> None:
    """Serves until the process is ended."""
    from cheroot import wsgi
    from cheroot.ssl.builtin import BuiltinSSLAdapter

    parser = argparse.ArgumentParser()
    parser.add_argument("host")
    parser.add_argument("port", type=int)
    parser.add_argument(
        "--https", nargs=4, metavar=("HOST", "PORT", "CERTIFICATE", "KEY"), help="listen there too"
    )
    parser.add_argument("--with-parent", action="store_true", help="end when standard input closes")
    parser.add_argument(
        "--stock", action="store_true", help="without cryloop's roles and page, for comparisons"
    )
    options = parser.parse_args()
    if options.with_parent:
        threading.Thread(target=end_with_parent, daemon=True).start()
    os.umask(0o077)
    studio = application("quiet_settings" if options.stock else "cryloop_settings")
    if options.https:
        secure = wsgi.Server((options.https[0], int(options.https[1])), studio)
        secure.ssl_adapter = BuiltinSSLAdapter(*options.https[2:])
        secure.prepare()
        threading.Thread(target=secure.serve, daemon=True).start()
    wsgi.Server((options.host, options.port), studio).start()


if __name__ == "__main__":
    main()
