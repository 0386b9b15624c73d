"""Training steps as CUDA graphs.

With a few short clips a step, a GPU otherwise waits for Python to launch kernels.
"""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_MAX_GRAPHS = 6  # each holds its own gradients

# torch records on a stream of its own, and then remarks on that.
warnings.filterwarnings("ignore", "The AccumulateGrad node's stream does not match")


class _Call(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.owner = owner
        self.function = function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


class Replayed:
    """Runs a function and its gradient as a CUDA graph, recorded once for each shape of input.

    Call it once a step. Shapes that come after the last graph run the plain way.

    Args:
        owner: The module whose weights `function` uses.
        function: Maps tensors on the GPU to one tensor.
    """

    def __init__(self, owner: nn.Module, function: Callable[..., Tensor]) -> None:
        self.call = _Call(owner, function)
        self.weights = {
            name: weight for name, weight in self.call.named_parameters() if weight.requires_grad
        }
        self.graphs: dict[tuple[torch.Size, ...], Any] = {}

    def _recorded(self, inputs: tuple[Tensor, ...]) -> Any:
        def step(*tensors: Tensor) -> Tensor:
            weights = dict(zip(self.weights, tensors[len(inputs) :], strict=True))
            return torch.func.functional_call(self.call, weights, tensors[: len(inputs)])

        # New leaves on the same memory: the weights' own gradient nodes belong to another stream.
        leaves = [weight.detach().requires_grad_() for weight in self.weights.values()]
        mixed = torch.autocast(
            "cuda", torch.bfloat16, torch.is_autocast_enabled("cuda"), cache_enabled=False
        )
        # Recording must use up no random numbers, so that a resumed run draws the same dropout.
        with torch.random.fork_rng([inputs[0].device]), mixed:
            return torch.cuda.make_graphed_callables(
                step, (*inputs, *leaves), 1, allow_unused_input=True
            )

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self.graphs:
            if len(self.graphs) == _MAX_GRAPHS or not self.weights:
                return self.call(*inputs)
            self.graphs[shapes] = self._recorded(inputs)
        return self.graphs[shapes](*inputs, *self.weights.values())
