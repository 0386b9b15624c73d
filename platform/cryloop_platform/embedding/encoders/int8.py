"""Linear layers as int8 products in ONNX Runtime, which has kernels for AVX2, VNNI and Arm."""

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

# Each frame has a scale of its own, so that a clip's vector does not depend on its batch.
_GRAPH = """
<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
linear (float[frames, inputs] frame) => (float[frames, outputs] result)
<
    int64[1] across = {1}, float top = {127}, float least = {1e-20},
    float one = {1}, uint8 zero = {128}
> {
    even = Mul(frame, balance)
    sizes = Abs(even)
    largest = ReduceMax(sizes, across)
    safe = Max(largest, least)
    step = Div(safe, top)
    steps = Div(even, step)
    bytes = QuantizeLinear(steps, one, zero)
    product = com.microsoft.MatMulIntegerToFloat(bytes, weight, one, weight_step, zero)
    scaled = Mul(product, step)
    result = Add(scaled, bias)
}
"""


class Int8Product:
    """Computes what a linear layer does, (..., inputs) to (..., outputs), with int8 weights."""

    def __init__(self, linear: nn.Linear) -> None:
        weight = linear.weight.cpu().numpy()
        # A few channels are huge and lightly weighed. Moving part of that into the weights keeps
        # the others' digits.
        channel_rms = np.sqrt(np.square(weight).mean(0))
        balance = np.sqrt(channel_rms + 0.1 * channel_rms.mean() + 1e-12)
        weight = weight / balance
        step = np.abs(weight).max(1).clip(1e-12) / 127
        constants = {
            "balance": balance,
            "weight": (weight.T / step).round().astype(np.int8),
            "weight_step": step,
            "bias": np.zeros_like(step) if linear.bias is None else linear.bias.cpu().numpy(),
        }
        model = onnx.parser.parse_model(_GRAPH)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(value, name) for name, value in constants.items()
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        # Without this, sums overflow on processors that lack VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self.session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def __call__(self, frames: Tensor) -> Tensor:
        rows = frames.flatten(0, -2).contiguous().cpu().numpy()
        (result,) = self.session.run(None, {"frame": rows})
        return torch.from_numpy(result).unflatten(0, frames.shape[:-1]).to(frames.device)


def quantise(encoder: nn.Module) -> None:
    """Makes every linear layer of `encoder` run in int8.

    The float weights stay, because WavLM's attention reads them without calling their layers.
    """
    for module in encoder.modules():
        if isinstance(module, nn.Linear):
            module.forward = Int8Product(module)  # type: ignore[method-assign, assignment]
