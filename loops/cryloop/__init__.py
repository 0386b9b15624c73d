"""cryloop: the best infant-cry classifier from the fewest expert answers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cryloop.auditing.run import audit
    from cryloop.demo.run import run_demo
    from cryloop.measures.run import measure
    from cryloop.models.head.learner import Learner
    from cryloop.monitor.run import listen
    from cryloop.project import Project
    from cryloop.results import Result
    from cryloop.selection import select
    from cryloop.serving.predict import predict
    from cryloop.standalone import presets, run, segment, sync
    from cryloop.studies.evaluation import evaluate
    from cryloop.studies.simulation import simulate
    from cryloop.studies.tuning import tune
    from cryloop_platform.embedding.files import embed
    from cryloop_platform.errors import UserError

__version__: str
__all__ = [
    "Learner",
    "Project",
    "Result",
    "UserError",
    "audit",
    "embed",
    "evaluate",
    "listen",
    "measure",
    "predict",
    "presets",
    "run",
    "run_demo",
    "segment",
    "select",
    "simulate",
    "sync",
    "tune",
]

# Each name is imported on first use, so that `cryloop status` never waits for torch.
_HOMES = {
    "Learner": "cryloop.models.head.learner",
    "Project": "cryloop.project",
    "Result": "cryloop.results",
    "UserError": "cryloop_platform.errors",
    "audit": "cryloop.auditing.run",
    "embed": "cryloop_platform.embedding.files",
    "evaluate": "cryloop.studies.evaluation",
    "listen": "cryloop.monitor.run",
    "measure": "cryloop.measures.run",
    "predict": "cryloop.serving.predict",
    "presets": "cryloop.standalone",
    "run": "cryloop.standalone",
    "run_demo": "cryloop.demo.run",
    "segment": "cryloop.standalone",
    "select": "cryloop.selection",
    "simulate": "cryloop.studies.simulation",
    "sync": "cryloop.standalone",
    "tune": "cryloop.studies.tuning",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("cryloop")
    if name not in _HOMES:
        raise AttributeError(f"module 'cryloop' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    """Lets a notebook complete the names that are not imported yet."""
    return [*__all__, "__version__"]
