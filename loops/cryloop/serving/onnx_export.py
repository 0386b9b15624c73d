"""A spectrogram network as one ONNX graph, features included."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from cryloop.serving.predictor import OnnxModel
from cryloop_platform.data.corpus import Clips
from cryloop_platform.errors import UserError, needs_extra
from cryloop_platform.networks.frontends import Windows

TOLERANCE = 1e-3


class _Whole(nn.Module):
    def __init__(self, base: Any) -> None:
        super().__init__()
        self.network, self.inverse_temperature = base.network, base.inverse_temperature
        self.absent = torch.from_numpy(np.where(base.seen, 0, -1e4)).float()

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return (
            self.network.classifier(self.network.body(self.network.front(windows)))
            * self.inverse_temperature
            + self.absent
        )


def write_onnx(model: Any, examples: Clips, path: Path) -> float:
    """Returns the largest difference in probability from the original on `examples`, and refuses one over 1e-3."""
    network = getattr(getattr(model, "base", None), "network", None)
    if network is None or not isinstance(network.front, Windows):
        raise UserError(
            "ONNX export is for the spectrogram networks. Train one, such as with `cryloop train --preset detector`."
        )
    with needs_extra("onnx"):
        import onnxscript  # noqa: F401
    expected = model.predict_proba(examples)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        example = torch.rand(2, network.front.samples)
        batch = {"windows": {0: torch.export.Dim.DYNAMIC}}
        program = torch.onnx.export(
            _Whole(model.base).cpu().eval(),
            (example,),
            dynamic_shapes=batch,
            output_names=["logits"],
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(path, external_data=False)
    if (
        error := float(np.abs(OnnxModel(path).predict_proba(examples) - expected).max())
    ) > TOLERANCE:
        raise UserError(
            f"The ONNX graph differs from the model by {error:.1e}, so it was not exported. Export without --onnx."
        )
    return error
