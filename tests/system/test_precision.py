"""The number format that each kind of machine gets."""

import pytest

from cryloop_platform.system import precision


@pytest.mark.parametrize(
    ("has_gpu", "has_bfloat16", "embedding", "training"),
    [(0, 0, "int8", "float32"), (0, 1, "bfloat16", "bfloat16"), (1, 0, "float32", "float32")],
)
def test_the_precision_follows_the_machine(monkeypatch, has_gpu, has_bfloat16, embedding, training):
    monkeypatch.setattr(precision, "machine", lambda: precision.Machine(has_gpu, has_bfloat16))
    assert (precision.embedding_precision("auto"), precision.training_precision("auto")) == (
        embedding,
        training,
    )
    assert precision.embedding_precision("float32") == "float32"
