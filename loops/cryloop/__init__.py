"""cryloop: the best infant-cry classifier from the fewest expert answers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cryloop.models.head.learner import Learner
    from cryloop.monitor.run import listen
    from cryloop.project import Project
    from cryloop.selection import select
    from cryloop.serving.predict import predict
    from cryloop.studies.evaluation import evaluate
    from cryloop.studies.simulation import simulate
    from cryloop.studies.tuning import tune
    from cryloop_platform.embedding.files import embed
    from cryloop_platform.errors import UserError

__all__ = [
    "Learner",
    "Project",
    "UserError",
    "embed",
    "evaluate",
    "listen",
    "predict",
    "select",
    "simulate",
    "tune",
]

# Each name is imported on first use, so that `cryloop status` never waits for torch.
_HOMES = {
    "Learner": "cryloop.models.head.learner",
    "Project": "cryloop.project",
    "UserError": "cryloop_platform.errors",
    "embed": "cryloop_platform.embedding.files",
    "evaluate": "cryloop.studies.evaluation",
    "listen": "cryloop.monitor.run",
    "predict": "cryloop.serving.predict",
    "select": "cryloop.selection",
    "simulate": "cryloop.studies.simulation",
    "tune": "cryloop.studies.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cryloop' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
