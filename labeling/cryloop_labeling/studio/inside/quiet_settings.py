"""Label Studio's settings, with the changes for which it has no switch."""

# ruff: noqa: F403, F405
from typing import Any

from core.settings.base import *
from label_studio.core.settings.label_studio import *


def refuse_tips(respond: Any) -> Any:
    """This route makes the server fetch a file from GitHub."""
    from django.http import HttpResponseNotFound

    return lambda request: (
        HttpResponseNotFound() if request.path.startswith("/heidi-tips") else respond(request)
    )


MIDDLEWARE.insert(0, f"{__name__}.refuse_tips")  # type: ignore[name-defined]

# Start-up would try whatever Redis listens on this machine, and hand it jobs that no worker runs.
_NOWHERE = {"UNIX_SOCKET_PATH": f"{BASE_DATA_DIR}/no-redis", "DB": 0}  # type: ignore[name-defined]
RQ_QUEUES = dict.fromkeys(("critical", "high", "default", "low"), _NOWHERE)

if (_database := DATABASES["default"])["ENGINE"].endswith("sqlite3"):  # type: ignore[name-defined]
    # What `forget` deletes is overwritten, and a writer waits for its turn instead of failing.
    _database["OPTIONS"] = {
        "init_command": "PRAGMA secure_delete = ON",
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
    }
