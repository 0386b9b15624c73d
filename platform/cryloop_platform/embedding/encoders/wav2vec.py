"""wav2vec 2.0, HuBERT and WavLM, which share their convolutions and differ in the transformer."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel

from cryloop_platform.embedding.encoders.base import Encoder, convolve, load_weights, valid

_PIECE = 512  # frames of the first convolution whose output fits in the processor's cache

# WavLM hands torch two kinds of mask, and torch would say so at every step.
warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")


class Wav2Vec(Encoder):
    """The encoder of all three families, with masks so that padding changes no clip's states."""

    def __init__(self, name: str, config: Any, layers: int, pretrained: bool) -> None:
        super().__init__()
        self.is_whole = layers == config.num_hidden_layers
        self.is_wavlm = config.model_type == "wavlm"
        self.norms_last = config.do_stable_layer_norm
        self.uses_gelu = config.feat_extract_activation == "gelu"
        config.num_hidden_layers = layers
        model = (
            load_weights(AutoModel, name, config) if pretrained else AutoModel.from_config(config)
        )
        self.convs = model.feature_extractor.conv_layers
        self.projection = model.feature_projection
        self.transformer = model.encoder
        self.width = config.hidden_size
        self.can_replay = not self.is_wavlm  # it works out its position buckets on the CPU

    @torch.no_grad()
    def front(self, waves: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        mask = valid(lengths, waves.shape[1])
        centred = (waves - (waves.sum(1) / lengths)[:, None]) * mask
        deviation = (centred.square().sum(1) / lengths + 1e-7).sqrt()
        hidden = (centred / deviation[:, None])[..., None]
        for layer in self.convs:
            lengths = (lengths - layer.conv.kernel_size[0]) // layer.conv.stride[0] + 1
            norm = getattr(layer, "layer_norm", nn.Identity())
            if isinstance(norm, nn.GroupNorm):
                hidden = _group_normed(layer.conv, norm, hidden[..., 0], lengths)
            else:
                hidden = norm(convolve(layer.conv, hidden))
            # In place: these are the largest tensors of all, and fresh memory costs more than the
            # arithmetic.
            hidden = torch.ops.aten.gelu_(hidden) if self.uses_gelu else layer.activation(hidden)
        return hidden, lengths

    def states(self, features: Tensor, frames: Tensor) -> list[Tensor]:
        projected = self.projection(features)
        hidden = projected[0] if isinstance(projected, tuple) else projected
        mask = valid(frames, hidden.shape[1])
        hidden = hidden * mask[..., None]
        hidden = hidden + self._positions(hidden, mask)
        if not self.norms_last:
            hidden = self.transformer.layer_norm(hidden)
        states = [self.transformer.dropout(hidden)]
        bias = None
        for layer in self.transformer.layers:
            if self.is_wavlm:
                hidden, bias = layer(states[-1], attention_mask=mask, position_bias=bias)
            else:
                hidden = layer(states[-1], attention_mask=mask[:, None, None, :])
            states.append(hidden)
        if self.norms_last and self.is_whole:
            states[-1] = self.transformer.layer_norm(states[-1])
        return states

    def _positions(self, hidden: Tensor, mask: Tensor) -> Tensor:
        positional = self.transformer.pos_conv_embed
        if norm := getattr(positional, "batch_norm", None):
            # Always by the stored statistics, and masked again, since the norm shifts the padding.
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            hidden = ((hidden - norm.running_mean) * scale + norm.bias) * mask[..., None]
        return positional.activation(convolve(positional.conv, hidden)[:, : hidden.shape[1]])

    def convolutions(self) -> list[nn.Module]:
        return [self.convs]


def _group_normed(conv: nn.Conv1d, norm: nn.GroupNorm, waves: Tensor, frames: Tensor) -> Tensor:
    """Runs the first convolution, with its norm taken over each clip's length without padding.

    A channel's mean and variance follow from those of the input patches, so the norm folds into the
    weights.
    """
    kind = waves.device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else waves.dtype
    with torch.autocast(kind, enabled=False):
        patches = waves.unfold(1, conv.kernel_size[0], conv.stride[0])
        mask = valid(frames, patches.shape[1])[..., None]
        count = frames[:, None, None]
        centred = (patches - (patches * mask).sum(1, keepdim=True) / count) * mask
        weight = conv.weight[:, 0].T.float()
        variance = ((centred.mT @ centred / count) @ weight * weight).sum(1, keepdim=True)
        scaled_weight = weight * norm.weight * (variance + norm.eps).rsqrt()
        with_bias = torch.cat([scaled_weight, norm.bias.expand(len(scaled_weight), 1, -1)], 1)
        # In float32 too: on telephone audio, the norm would blow up rounding noise in the empty
        # upper band. Piece by piece, so that the float32 result never leaves the processor's cache.
        piece_frames = max(_PIECE // len(waves), 1) if waves.is_cpu else centred.shape[1]
        pieces = nn.functional.pad(centred, (0, 1), value=1).split(piece_frames, 1)
        return torch.cat([(piece @ with_bias).to(dtype) for piece in pieces], 1)
