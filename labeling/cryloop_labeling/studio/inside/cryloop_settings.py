"""The settings of the server that cryloop runs: Label Studio with roles and a labelling page."""

# ruff: noqa: F403, F405
from pathlib import Path

from core.settings.base import *  # Label Studio reads these back while its settings still load
from quiet_settings import *

# The gate comes last, where Label Studio has read the session and any personal token.
MIDDLEWARE.append("gate.Gate")  # type: ignore[name-defined]
USER_LOGIN_FORM = "accounts.LoginForm"

# The labelling page's routes and templates go ahead of Label Studio's own.
ROOT_URLCONF = "labelling_page.urls"
_PAGE_TEMPLATES = Path(__file__).parent / "labelling_page" / "templates"
TEMPLATES[0]["DIRS"].insert(0, _PAGE_TEMPLATES)  # type: ignore[name-defined]
