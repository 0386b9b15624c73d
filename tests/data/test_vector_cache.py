"""What the cache of vectors is keyed by, and how it recovers from damage."""

import numpy as np
import pytest

from cryloop import Project
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.io import audio
from tests.support.audio import noise_wave


def test_the_cache_is_keyed_by_content_and_settings(project, manifest, tmp_path):
    assert project.embed() == {"embedded": 160, "cached": 0}
    audio.write_wav(str(tmp_path / "new.wav"), noise_wave(16_000))
    project.ingest(tmp_path / "new.wav", infant_from="file")
    assert project.embed() == {"embedded": 1, "cached": 160}
    for other in ("encoder.pooling=mean", "encoder.layers=[1]"):
        assert Project(project.folder, overrides=[other]).embed()["cached"] == 0
    cached = [
        Project(project.folder, overrides=[f"encoder.precision={name}"]).embed()["cached"]
        for name in ("float32", "bfloat16", "int8")
    ]
    assert sorted(cached) == [0, 0, 161]


@pytest.mark.parametrize("name", ["vectors", "index"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2 + 3],
        lambda b: b[:500] + bytes(500) + b[1000:],
        lambda b: b[::-1],
        lambda b: b"",
    ],
)
@pytest.mark.slow
def test_a_damaged_cache_mends_itself(project, name, damage):
    before = embeddings(project.corpus(), project.settings.encoder)
    (path,) = project.cache.glob(f"vectors/*/{name}")
    path.write_bytes(damage(path.read_bytes()))
    assert np.allclose(embeddings(project.corpus(), project.settings.encoder), before, atol=0.05)
