"""Where a training keeps its checkpoint. Finding that out needs no Lightning."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cryloop_platform.system.files import private_folder


def checkpoint_path(cache: Path, job: str, arrays: Iterable[np.ndarray]) -> Path:
    """Returns a path in `cache` that differs with the text `job` and with each of `arrays`."""
    digest = hashlib.sha256(job.encode())
    for array in arrays:
        digest.update(array.tobytes())
    return private_folder(cache / "training") / f"{digest.hexdigest()[:16]}.ckpt"
