"""From an encoder's frames to one row a clip. `matrix.as_embeddings` names the row's parts."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cryloop_platform.config.settings import Pooling
from cryloop_platform.embedding.matrix import shallow_count
from cryloop_platform.features import acoustic


def pool_states(
    states: Sequence[Tensor],
    is_heard: Tensor,
    amplitude: Tensor,
    waves: Sequence[np.ndarray],
    pooling: Pooling,
) -> np.ndarray:
    """Returns one row for each clip of a batch.

    Args:
        states: The kept layers, each (clips, frames, width).
        is_heard: (clips, frames), false for padding.
        amplitude: (clips, frames), the root mean square of each frame's samples.
        waves: The clips themselves.
        pooling: The setting `encoder.pooling`.
    """
    if pooling == "halves":
        return _with_halves(states, is_heard * amplitude, waves)
    weights = _normalised(is_heard * amplitude if pooling == "loud" else is_heard.float())[:, None]
    if pooling == "mean":
        parts = [weights @ state.float() for state in states]
    else:
        parts = [_mean_and_deviation(state.float(), weights) for state in states]
    return torch.cat(parts, 2)[:, 0].cpu().numpy()


def _with_halves(
    states: Sequence[Tensor], loudness: Tensor, waves: Sequence[np.ndarray]
) -> np.ndarray:
    """Returns each clip's features, followed by those of its second half less its first."""
    weights = whole_and_halves(loudness)
    step_weights = whole_and_halves(torch.minimum(loudness[:, 1:], loudness[:, :-1]))
    layers = []
    changes = []
    for depth, state in enumerate(states):
        state = state.float()
        layers.append(_mean_and_deviation(state, weights))
        if depth < shallow_count(len(states)):
            changes.append(step_weights @ state.diff(dim=1).abs_())
    encoded = torch.cat(layers + changes, 2).cpu().numpy()
    measures = np.array([_acoustic_measures(wave) for wave in waves], np.float32)
    whole, first, second = np.concatenate([encoded, measures], 2).transpose(1, 0, 2)
    return np.hstack([whole, second - first])


def _acoustic_measures(wave: np.ndarray) -> list[np.ndarray]:
    frames = acoustic.measure_frames(wave)
    parts = whole_and_halves(torch.from_numpy(frames.amplitude)[None])[0].numpy()
    return [acoustic.summarise(frames, weights) for weights in parts]


def whole_and_halves(loudness: Tensor) -> Tensor:
    """Returns frame weights (clips, 3, frames) for a whole clip, its first half and its second.

    The halves meet where half of the `loudness` (clips, frames) has passed, even within a frame.
    """
    whole = _normalised(loudness)
    still_to_come = 0.5 - (whole.cumsum(1) - whole)
    first = torch.minimum(whole, still_to_come.clamp(min=0))
    return torch.stack([whole, 2 * first, 2 * (whole - first)], 1)


def _normalised(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True).clamp(min=1e-20)  # one frame has no steps


def _mean_and_deviation(state: Tensor, weights: Tensor) -> Tensor:
    """Returns (clips, parts, 2 * width) for `weights` (clips, parts, frames)."""
    means = weights @ state
    centre = means[:, :1]  # squares around a nearby point keep their precision
    variances = weights @ (state - centre).square_() - (means - centre).square()
    return torch.cat([means, variances.clamp_(min=0).sqrt_()], 2)
