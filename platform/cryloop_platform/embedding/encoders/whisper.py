"""Whisper's encoder, run on a clip's own length instead of on 30 s."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import WhisperModel
from transformers.audio_utils import mel_filter_bank

from cryloop_platform.embedding.encoders.base import Encoder, convolve, load_weights, valid
from cryloop_platform.io.audio import RATE

_WINDOW, _HOP = 400, 160


class Whisper(Encoder):
    filters: Tensor
    window: Tensor

    def __init__(self, name: str, config: Any, layers: int, pretrained: bool) -> None:
        super().__init__()
        config.encoder_layers, config.decoder_layers = layers, 0
        model = (
            load_weights(WhisperModel, name, config, "encoder.")
            if pretrained
            else WhisperModel(config)
        )
        self.model, self.width = model.encoder, config.d_model
        self.model.layer_norm = nn.Identity()  # states are taken before it
        bank = mel_filter_bank(
            _WINDOW // 2 + 1, config.num_mel_bins, 0, RATE / 2, RATE, "slaney", "slaney"
        )
        self.register_buffer("filters", torch.tensor(bank, dtype=torch.float32), persistent=False)
        self.register_buffer("window", torch.hann_window(_WINDOW), persistent=False)

    def front(self, waves: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        steps = lengths // _HOP
        heard = valid(steps, waves.shape[1] // _HOP)[..., None]
        with torch.autocast(waves.device.type, enabled=False):
            # Mirrored at the start and followed by silence, as a clip is inside Whisper's 30 s.
            padded = torch.cat(
                [
                    waves[:, 1 : _WINDOW // 2 + 1].flip(1),
                    nn.functional.pad(waves, (0, _WINDOW // 2)),
                ],
                1,
            )
            spectrum = torch.fft.rfft(padded.unfold(1, _WINDOW, _HOP)[:, :-1] * self.window)
            mel = (
                ((spectrum.real.square() + spectrum.imag.square()) @ self.filters)
                .clamp(min=1e-10)
                .log10()
            )
            floor = mel.masked_fill(~heard, -torch.inf).amax((1, 2), keepdim=True) - 8
            mel = (torch.maximum(mel, floor) + 4) / 4 * heard
        hidden = nn.functional.gelu(convolve(self.model.conv1, mel)) * heard
        return nn.functional.gelu(convolve(self.model.conv2, hidden)), (steps + 1) // 2

    def states(self, features: Tensor, frames: Tensor) -> list[Tensor]:
        size = features.shape[1]
        states = [features + self.model.embed_positions.weight[:size].to(features.dtype)]
        mask = valid(frames, size)[:, None, None, :]
        for layer in self.model.layers:
            states.append(layer(states[-1], mask))
        return states

    def convolutions(self) -> list[nn.Module]:
        return [self.model.conv1, self.model.conv2]
