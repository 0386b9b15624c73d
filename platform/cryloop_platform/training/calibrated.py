"""A trained spectrogram network with its calibration, as one module that can be exported."""

import numpy as np
import torch
from torch import Tensor, nn

from cryloop_platform.networks.base import Network

ABSENT_LOGIT = -1e4  # of a class that training never saw


class CalibratedNetwork(nn.Module):
    """Maps windows of audio (batch, samples) to calibrated logits (batch, classes).

    Args:
        network: The trained network.
        samples: The length of a window.
        inverse_temperature: The factor that calibrates the logits.
        seen: (classes,), whether training had labels of each class.
    """

    def __init__(
        self, network: Network, samples: int, inverse_temperature: float, seen: np.ndarray
    ) -> None:
        super().__init__()
        self.network = network
        self.samples = samples
        self.inverse_temperature = inverse_temperature
        self.absent = torch.from_numpy(np.where(seen, 0, ABSENT_LOGIT)).float()

    def forward(self, windows: Tensor) -> Tensor:
        embeddings = self.network.body(self.network.front(windows))
        return self.network.classifier(embeddings) * self.inverse_temperature + self.absent
