"""From an encoder's frames to one row a clip. `matrix.as_embeddings` names the row's parts."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cryloop_platform.config.settings import Pooling


def pool_states(
    states: Sequence[Tensor], is_heard: Tensor, amplitude: Tensor, pooling: Pooling
) -> np.ndarray:
    """Returns one row for each clip of a batch.

    Args:
        states: The kept layers, each (clips, frames, width).
        is_heard: (clips, frames), false for padding.
        amplitude: (clips, frames), the root mean square of each frame's samples.
        pooling: The setting `encoder.pooling`.
    """
    if pooling == "loud+halves":
        return _with_halves(states, is_heard * amplitude)
    weights = _normalised(is_heard * amplitude if pooling == "loud" else is_heard.float())[:, None]
    if pooling == "mean":
        parts = [weights @ state.float() for state in states]
    else:
        parts = [_mean_and_deviation(state.float(), weights) for state in states]
    return torch.cat(parts, 2)[:, 0].cpu().numpy()


def _with_halves(states: Sequence[Tensor], loudness: Tensor) -> np.ndarray:
    """Returns each clip's features, followed by those of its second half less its first."""
    weights = _whole_and_halves(loudness)
    layers = [_mean_and_deviation(state.float(), weights) for state in states]
    whole, first, second = torch.cat(layers, 2).unbind(1)
    return torch.cat([whole, second - first], 1).cpu().numpy()


def _whole_and_halves(loudness: Tensor) -> Tensor:
    """Returns frame weights (clips, 3, frames) for a whole clip, its first half and its second.

    The halves meet where half of the `loudness` (clips, frames) has passed, even within a frame.
    """
    whole = _normalised(loudness)
    still_to_come = 0.5 - (whole.cumsum(1) - whole)
    first = torch.minimum(whole, still_to_come.clamp(min=0))
    return torch.stack([whole, 2 * first, 2 * (whole - first)], 1)


def _normalised(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True)


def _mean_and_deviation(state: Tensor, weights: Tensor) -> Tensor:
    """Returns (clips, parts, 2 * width) for `weights` (clips, parts, frames)."""
    means = weights @ state
    centre = means[:, :1]  # squares around a nearby point keep their precision
    variances = weights @ (state - centre).square_() - (means - centre).square()
    return torch.cat([means, variances.clamp_(min=0).sqrt_()], 2)
