"""Independent jobs, spread over this machine's cores or over a Ray cluster. Results keep the order of the jobs."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from cryloop_platform.errors import UserError, needs_extra
from cryloop_platform.system.threads import one_thread

T = TypeVar("T")
R = TypeVar("R")
_WORTH_PROCESSES = 6  # jobs; starting a process costs seconds


def map_jobs(
    work: Callable[[T], R], jobs: Iterable[T], ray: str | None = None, is_light: bool = False
) -> Iterator[R]:
    """A light job keeps one core busy; any other uses them all, and so runs alone."""
    jobs = list(jobs)
    if ray:
        return _on_ray(work, jobs, ray)
    if not is_light:
        return map(work, jobs)
    from joblib import Parallel, delayed

    workers = -1 if len(jobs) >= _WORTH_PROCESSES else 1
    return Parallel(workers, return_as="generator")(
        delayed(_on_one_core)(work, job) for job in jobs
    )


@one_thread
def _on_one_core(work: Callable[[T], R], job: T) -> R:
    """Sums then add up in the same order wherever the job runs."""
    return work(job)


def _on_ray(work: Callable[[T], R], jobs: list[T], address: str) -> Iterator[R]:
    """Ray runs a job again if its node goes. Nodes must see the audio and the cache at the same paths."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with needs_extra("ray"):
        import ray
    if (
        ":" not in address and address != "auto"
    ):  # given 'local', Ray would start a cluster with its own defaults
        raise UserError(
            f"--ray takes the address of a running cluster, such as 10.0.0.5:6379, not {address!r}."
        )
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise UserError(f"No Ray cluster answers at {address}.") from error
    try:
        remote: Any = ray.remote(num_cpus=1, max_retries=5, scheduling_strategy="SPREAD")(
            _on_one_core
        )
        shared = ray.put(work)
        for pending in [remote.remote(shared, job) for job in jobs]:
            yield ray.get(pending)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    finally:
        ray.shutdown()
