"""A model's folder that was edited or half copied is refused, and never listens in vain."""

import shutil
import threading

import pytest

from cryloop import UserError, listen
from cryloop.models.serialization import read_description, write_description
from cryloop.serving.predictor import Predictor


@pytest.fixture
def model(detector, tmp_path):
    return shutil.copytree(detector, tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"settings": {"unheard_of": 1}}, "unheard_of"),
        ({"classes": None}, "classes"),
        ({"classes": ["cry", 2]}, "classes"),
        ({"detection": {"target": "cry"}}, "detection"),
        ({"detection": {"target": "cry", "threshold": "0.5"}}, "detection"),
    ],
)
def test_a_wrong_value_is_named(model, change, key):
    write_description(model, read_description(model) | change)
    with pytest.raises(UserError, match=f"wrong value for {key}"):
        Predictor(model)


def test_a_description_without_a_detector_gets_the_default_threshold(model):
    description = read_description(model)
    del description["detection"]
    write_description(model, description)
    assert Predictor(model).detects() == (0, 0.5)


@pytest.mark.parametrize("threshold", [1.0000001, float("nan")])
def test_a_monitor_that_could_never_sound_does_not_start(model, tmp_path, threshold):
    detection = {"target": "cry", "threshold": threshold}
    write_description(model, read_description(model) | {"detection": detection})
    (stop := threading.Event()).set()
    with pytest.raises(UserError, match="never sound"):
        listen(model, "mic:missing", port=0, state=tmp_path, stop=stop)


@pytest.mark.parametrize("name", ["model.json", "model.onnx", "familiar.safetensors"])
def test_a_half_copied_file_is_refused(model, name):
    (model / name).write_bytes((model / name).read_bytes()[:100])
    with pytest.raises(UserError, match=r"[Ee]xport"):
        Predictor(model)
