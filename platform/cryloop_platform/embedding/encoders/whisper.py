"""Whisper's encoder, run on a clip's own length instead of on 30 s."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import WhisperModel
from transformers.audio_utils import mel_filter_bank

from cryloop_platform.embedding.encoders.base import Encoder, convolve, load_weights, valid
from cryloop_platform.io.audio import RATE

_WINDOW = 400  # samples in a frame of Whisper's mel spectrogram: 25 ms
_HOP = 160  # samples between frames: 10 ms


class Whisper(Encoder):
    """Whisper's mel spectrogram and encoder, without its decoder."""

    filters: Tensor
    window: Tensor

    def __init__(self, name: str, config: Any, layers: int, pretrained: bool) -> None:
        super().__init__()
        config.encoder_layers = layers
        config.decoder_layers = 0
        model = (
            load_weights(WhisperModel, name, config, "encoder.")
            if pretrained
            else WhisperModel(config)
        )
        self.model = model.encoder
        self.width = config.d_model
        self.model.layer_norm = nn.Identity()  # states are taken before it
        bank = mel_filter_bank(
            _WINDOW // 2 + 1, config.num_mel_bins, 0, RATE / 2, RATE, "slaney", "slaney"
        )
        self.register_buffer("filters", torch.tensor(bank, dtype=torch.float32), persistent=False)
        self.register_buffer("window", torch.hann_window(_WINDOW), persistent=False)

    def front(self, waves: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        steps = lengths // _HOP
        mask = valid(steps, waves.shape[1] // _HOP)[..., None]
        with torch.autocast(waves.device.type, enabled=False):
            # Mirrored at the start and followed by silence, as a clip is inside Whisper's 30 s.
            mirrored = waves[:, 1 : _WINDOW // 2 + 1].flip(1)
            padded = torch.cat([mirrored, nn.functional.pad(waves, (0, _WINDOW // 2))], 1)
            spectrum = torch.fft.rfft(padded.unfold(1, _WINDOW, _HOP)[:, :-1] * self.window)
            power = spectrum.real.square() + spectrum.imag.square()
            mel = (power @ self.filters).clamp(min=1e-10).log10()
            # Whisper's own scaling: 80 dB below the clip's peak, brought to about [-1, 1].
            floor = mel.masked_fill(~mask, -torch.inf).amax((1, 2), keepdim=True) - 8
            mel = (torch.maximum(mel, floor) + 4) / 4 * mask
        hidden = nn.functional.gelu(convolve(self.model.conv1, mel)) * mask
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
