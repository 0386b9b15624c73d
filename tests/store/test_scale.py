import time

import pytest

from cryloop import Project
from tests.support.audio import noise
from tests.support.projects import write_manifest


def status_seconds(folder, spans):
    """The least processor time that `status` takes on one recording with this many spans."""
    project = Project.init(folder / "ward", ["a", "b"])
    night = noise(folder / "night.wav", 60)
    rows = [(night, "anna", "ab"[n % 2], n / 1000, n / 1000 + 0.5) for n in range(spans)]
    project.ingest(write_manifest(folder / "spans.csv", rows, "path,infant,label,start,end"))
    times = []
    for _ in range(3):
        started = time.process_time()
        assert sum(project.status()["labels"].values()) == spans
        times.append(time.process_time() - started)
    return min(times)


@pytest.mark.slow
def test_status_grows_in_step_with_the_spans_of_one_recording(tmp_path):
    few, many = (status_seconds(tmp_path / str(spans), spans) for spans in (2_000, 50_000))
    assert many < 3 * 25 * few
