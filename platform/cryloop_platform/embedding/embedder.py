"""Waves to vectors: batched by length, one batch to a core, while the next files decode."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.embedding.encoders import load_encoder
from cryloop_platform.embedding.encoders.attention import use_plain_attention
from cryloop_platform.embedding.encoders.base import FRAME_SAMPLES, Encoder, valid
from cryloop_platform.embedding.pooling import pool_states
from cryloop_platform.io.audio import RATE, Numbered
from cryloop_platform.system import devices
from cryloop_platform.system.precision import embedding_precision

# Kernels are set up anew for each shape, so lengths are rounded up to a multiple of this.
_LENGTH_STEP = 4 * FRAME_SAMPLES
_BATCH_S = {"cpu": 10, "cuda": 600}  # seconds of audio in a batch
_SORTED_BATCHES = 12  # how far to read ahead for clips of like length


def padded(waves: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """Returns a batch of waves (clips, samples) on the device, and their lengths."""
    lengths = [len(wave) for wave in waves]
    batch = np.zeros((len(waves), -(-max(lengths) // _LENGTH_STEP) * _LENGTH_STEP), np.float32)
    for row, wave in zip(batch, waves, strict=True):
        row[: len(wave)] = wave
    return torch.from_numpy(batch).to(devices.device()), torch.tensor(
        lengths, device=devices.device()
    )


def batches_by_length(waves: Iterable[Numbered]) -> Iterator[list[Numbered]]:
    """Yields batches of like lengths, from a bounded look ahead."""
    room = _BATCH_S[devices.device().type] * RATE
    waves = iter(waves)
    while True:
        held, samples = [], 0
        while samples < _SORTED_BATCHES * room and (item := next(waves, None)) is not None:
            held.append(item)
            samples += len(item[1])
        if not held:
            return
        longest_first = iter(sorted(held, key=lambda item: -len(item[1])))
        for first in longest_first:
            yield [first, *itertools.islice(longest_first, max(room // len(first[1]) - 1, 0))]


@functools.lru_cache(2)
def _inference_encoder(name: str, layers: int, precision: str) -> Encoder:
    encoder = load_encoder(name, layers).requires_grad_(False).to(devices.device())
    if precision == "bfloat16":
        encoder.lower_precision()
        if devices.device().type == "cpu":
            use_plain_attention(encoder)
    elif precision == "int8":
        from cryloop_platform.embedding.encoders.int8 import quantise

        quantise(encoder)
    return encoder


class Embedder:
    """Runs the encoder that `settings` name, on waves that are numbered by the caller."""

    def __init__(self, settings: EncoderSettings) -> None:
        self.settings = settings
        self.precision = embedding_precision(settings.precision)
        self.encoder = _inference_encoder(settings.name, max(settings.layers), self.precision)

    def _states(self, waves: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
        with torch.autocast(
            waves.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"
        ):
            features, frames = self.encoder.front(waves, lengths)
            states = self.encoder.states(features, frames)
        return [states[layer] for layer in self.settings.layers], frames

    @torch.inference_mode()
    def _pooled(self, batch: list[Numbered]) -> list[Numbered]:
        waves, lengths = padded([wave for _, wave in batch])
        states, frames = self._states(waves, lengths)
        size = states[0].shape[1]
        samples = waves.unflatten(1, (-1, FRAME_SAMPLES))[:, :size]
        amplitude = (samples.square().mean(2) + 1e-10).sqrt()
        vectors = pool_states(states, valid(frames, size), amplitude, self.settings.pooling)
        return [(row, vector) for (row, _), vector in zip(batch, vectors, strict=True)]

    @torch.inference_mode()
    def _framed(self, batch: list[Numbered]) -> list[Numbered]:
        states, frames = self._states(*padded([wave for _, wave in batch]))
        joined = torch.cat(states, 2).half().cpu().numpy()
        return [
            (row, clip[:count])
            for (row, _), clip, count in zip(batch, joined, frames.tolist(), strict=True)
        ]

    def vectors(self, waves: Iterable[Numbered]) -> Iterator[Numbered]:
        """Yields each clip's number with its vector, in no fixed order."""
        return itertools.chain.from_iterable(
            devices.map_on_cores(self._pooled, batches_by_length(waves))
        )

    def frames(self, waves: Iterable[Numbered]) -> Iterator[Numbered]:
        """Yields each clip's number with its (frames, layers * width) states, 20 ms apart."""
        return itertools.chain.from_iterable(
            devices.map_on_cores(self._framed, batches_by_length(waves))
        )
