"""Image backbones get pixels on the scale that they were trained on."""

import numpy as np
import pytest
import timm
import torch

from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.networks.cnn import Backbone, PixelScale
from cryloop_platform.training.network import NetworkModel
from tests.support.audio import noise_wave

SMALL = "mobilenetv1_100.ra4_e3600_r224_in1k"  # trained on a mean and a deviation of 0.5


@pytest.mark.parametrize(
    ("name", "black", "white"), [(SMALL, -1, 1), ("resnet18.a1_in1k", -1.99, 2.44)]
)
def test_a_backbone_gets_its_own_scale(name, black, white, monkeypatch):
    backbone = Backbone(name, pretrained=False)
    monkeypatch.setattr(backbone.model, "forward_features", lambda images: images)
    assert backbone(torch.tensor([0.0, 1.0])).tolist() == pytest.approx([black, white], abs=0.01)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_network_that_was_saved_without_its_scale_keeps_the_first_releases(frozen, tmp_path):
    timm.models.save_for_hf(timm.create_model(SMALL), tmp_path, safe_serialization=True)
    overrides = [f"model.checkpoint={tmp_path}", f"model.frozen={frozen}", "model.input_s=1"]
    settings = load_settings(None, "mobilenet", overrides)
    model = NetworkModel(settings, 2)
    model.network = model._build(pretrained=True)
    state = model.state()

    def loaded_scale(state):
        model.load_state(state)
        assert np.isfinite(model.outputs(Sounds([noise_wave(16_000)]))[0]).all()
        (scale,) = (part for part in model.network.modules() if isinstance(part, PixelScale))
        return scale.mean.item(), scale.deviation.item()

    assert loaded_scale(state) == (0.5, 0.5)
    without = {name: value for name, value in state.items() if ".scale." not in name}
    assert loaded_scale(without) == pytest.approx((0.45, 0.225))
