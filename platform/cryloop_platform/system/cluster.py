"""Spreads independent jobs over this machine's cores or over a Ray cluster."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from cryloop_platform.errors import UserError, needs_extra
from cryloop_platform.system.threads import one_thread

T = TypeVar("T")
R = TypeVar("R")
_MIN_JOBS_FOR_PROCESSES = 6  # starting a process costs seconds


def map_jobs(
    work: Callable[[T], R], jobs: Iterable[T], ray: str | None = None, is_light: bool = False
) -> Iterator[R]:
    """Yields `work(job)` for each job, in the order of the jobs.

    Args:
        work: A function that can be pickled.
        jobs: Its arguments, one for each call.
        ray: The address of a running Ray cluster, or None to stay on this machine.
        is_light: Whether a job keeps only one core busy, so that several can run side by side here.
            Any other job uses all cores, and so runs alone.
    """
    jobs = list(jobs)
    if ray:
        return _on_ray(work, jobs, ray)
    if not is_light:
        return map(work, jobs)
    from joblib import Parallel, delayed

    workers = -1 if len(jobs) >= _MIN_JOBS_FOR_PROCESSES else 1
    return Parallel(workers, return_as="generator")(
        delayed(_on_one_core)(work, job) for job in jobs
    )


@one_thread
def _on_one_core(work: Callable[[T], R], job: T) -> R:
    """Runs a job on one thread, so that its sums add up in the same order on any machine."""
    return work(job)


def _on_ray(work: Callable[[T], R], jobs: list[T], address: str) -> Iterator[R]:
    """Runs the jobs on a Ray cluster, which starts a job again if its node goes.

    Nodes must see the audio and the cache at the same paths.
    """
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with needs_extra("ray"):
        import ray
    # Given 'local', Ray would start a cluster with its own defaults.
    if ":" not in address and address != "auto":
        raise UserError(
            f"--ray takes the address of a running cluster, such as 10.0.0.5:6379, not {address!r}."
        )
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise UserError(f"No Ray cluster answers at {address}.") from error
    try:
        as_task = ray.remote(num_cpus=1, max_retries=5, scheduling_strategy="SPREAD")
        remote: Any = as_task(_on_one_core)
        shared = ray.put(work)
        for pending in [remote.remote(shared, job) for job in jobs]:
            yield ray.get(pending)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    finally:
        ray.shutdown()
