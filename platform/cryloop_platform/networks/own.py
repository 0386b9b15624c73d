"""A network of the user's own: any torch module from a batch of windows to logits."""

import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cryloop_platform.config.settings import ModelSettings
from cryloop_platform.embedding.probe import is_alike, probe_waves
from cryloop_platform.networks.base import Network
from cryloop_platform.networks.frontends import Windows
from cryloop_platform.system.own_code import OwnCode, UnusableCode

_last_linear = threading.local()  # its input, for each of the threads that predict at once


def _keep_input(_: nn.Module, inputs: tuple[Any, ...]) -> None:
    if not torch.compiler.is_exporting():
        _last_linear.input = inputs[0] if inputs else None


class _Body(nn.Module):
    """Returns the module's logits, followed by the input of its last linear layer if it has one."""

    def __init__(self, module: nn.Module, code: OwnCode, classes: int) -> None:
        super().__init__()
        self.module = module
        self.code = code
        self.classes = classes
        for layer in module.modules():
            if isinstance(layer, nn.Linear):
                layer.register_forward_pre_hook(_keep_input)

    def forward(self, windows: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return self.module(windows)
        _last_linear.input = None
        with self.code.blamed(f"Its input had the shape {tuple(windows.shape)}."):
            logits = self.module(windows)
        wanted = (len(windows), self.classes)
        if not isinstance(logits, Tensor) or logits.shape != wanted:
            got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise UnusableCode(f"{self.code} must return logits of the shape {wanted}, not {got}.")
        hidden = _last_linear.input
        if hidden is None or hidden.ndim != 2 or len(hidden) != len(logits):
            return logits
        return torch.cat([logits, hidden.detach().to(logits.dtype)], 1)


class _Logits(nn.Module):
    """Takes the logits out of what `_Body` returned."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes

    def forward(self, embeddings: Tensor) -> Tensor:
        return embeddings[:, : self.classes]


class OwnNetwork(Network):
    """The module that `code(classes)` returns, behind the front that `settings.features` names."""

    front: Windows
    body: _Body

    def __init__(self, code: OwnCode, settings: ModelSettings, classes: int) -> None:
        front = Windows(settings, may_be_raw=True)
        build = code.load()
        if isinstance(build, nn.Module):
            raise UnusableCode(f"{code} is a network already. Name its class or a function.")
        with code.blamed("It is called with one argument, the number of classes."):
            module = build(classes)
        if not isinstance(module, nn.Module):
            raise UnusableCode(f"{code} must return a torch module, not {type(module).__name__}.")
        if not any(weight.requires_grad for weight in module.parameters()):
            raise UnusableCode(f"{code} has no weights to train.")
        super().__init__(front, _Body(module, code, classes), classes, classes)
        self.classifier = _Logits(classes)  # type: ignore[assignment]
        first = self.probe()  # this also gives lazy layers their shapes
        if not np.isfinite(first).all():
            raise UnusableCode(f"{code} returns values that are not finite.")
        if not is_alike(first, self.probe()):
            raise UnusableCode(
                f"{code} answers at random in evaluation mode. "
                "Let its dropout or noise depend on self.training."
            )

    def deciding_weights(self) -> Tensor:
        return [weight for weight in self.parameters() if weight.requires_grad][-1]

    @torch.no_grad()
    def probe(self) -> np.ndarray:
        """Returns the logits and embeddings of a fixed sound, in evaluation mode."""
        waves = torch.from_numpy(probe_waves(self.front.samples)).to(self.device)
        return self.eval().body(self.front(waves)).float().cpu().numpy()
