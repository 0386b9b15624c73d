"""The settings of the server that cryloop runs: Label Studio with roles and a labelling page."""

# ruff: noqa: F403, F405
from quiet_settings import *

# The gate comes last, where Label Studio has read the session and any personal token.
MIDDLEWARE.append("gate.Gate")  # type: ignore[name-defined]
USER_LOGIN_FORM = "accounts.LoginForm"
