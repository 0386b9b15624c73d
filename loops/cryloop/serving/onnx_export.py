"""A spectrogram network as one ONNX graph, features included."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from cryloop.models.protocol import Model
from cryloop.serving.predictor import OnnxModel
from cryloop_platform.data.corpus import Clips
from cryloop_platform.errors import UserError, needs_extra

TOLERANCE = 1e-3  # the most that a probability may differ between the graph and the model


def write_onnx(model: Model, examples: Clips, path: Path) -> float:
    """Writes the model's graph to `path`, and checks it against the model on `examples`.

    Returns:
        The largest difference in probability.

    Raises:
        UserError: The model is no spectrogram network, or the difference is over TOLERANCE.
    """
    network = model.calibrated_network()
    if network is None:
        raise UserError(
            "ONNX export is for the spectrogram networks. "
            "Train one, such as with `cryloop train --preset detector`."
        )
    with needs_extra("onnx"):
        import onnxscript  # noqa: F401
    expected = model.predict_proba(examples)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        example = torch.rand(2, network.samples)
        batch = {"windows": {0: torch.export.Dim.DYNAMIC}}
        program = torch.onnx.export(
            network.cpu().eval(),
            (example,),
            dynamic_shapes=batch,
            output_names=["logits"],
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(path, external_data=False)
    error = float(np.abs(OnnxModel(path).predict_proba(examples) - expected).max())
    if error > TOLERANCE:
        raise UserError(
            f"The ONNX graph differs from the model by {error:.1e}, so it was not exported. "
            "Export without --onnx."
        )
    return error
