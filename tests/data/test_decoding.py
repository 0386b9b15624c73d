"""Decoding in worker processes."""

import os

import numpy as np
import pytest

from cryloop import UserError
from cryloop_platform.data import decoding
from cryloop_platform.io import audio
from cryloop_platform.system import parallel
from tests.support.audio import noise_wave


@pytest.mark.slow
def test_decoding_in_processes_gives_the_same_waves_and_errors(project, tmp_path, monkeypatch):
    audio.write_wav(str(tmp_path / "long.wav"), np.tile(noise_wave(16_000), 310))
    project.ingest(tmp_path / "long.wav", infant_from="file")
    alone = list(project.corpus().waves())
    monkeypatch.setattr(decoding, "cores", lambda: 4)
    monkeypatch.setattr(parallel, "PROCESSES_PAY_FROM_S", 0)
    assert set(parallel.map_in_processes(lambda _: os.getpid(), list(range(20)), 2)) - {os.getpid()}
    for (row, wave), (expected_row, expected) in zip(project.corpus().waves(), alone, strict=True):
        assert row == expected_row and np.array_equal(wave, expected)
    (tmp_path / "long.wav").unlink()
    with pytest.raises(UserError, match="has gone or changed"):
        list(project.corpus().waves())
