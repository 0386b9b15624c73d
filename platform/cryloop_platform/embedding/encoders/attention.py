"""Attention for bfloat16 inference on a CPU, where two plain products beat torch's fused kernel."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

_NAME = "cryloop"


def _attend(
    _: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    scaling: float,
    **__: Any,
) -> tuple[Tensor, None]:
    # Softmax ignores what all keys share, and without it the scores are small enough for bfloat16's
    # few digits.
    scores = (query * scaling).contiguous() @ (key - key[:, :, :1]).mT.contiguous()
    shortest = int(mask.sum(-1).min())
    scores[..., shortest:].masked_fill_(~mask[..., shortest:], -torch.inf)
    return (torch.softmax(scores, -1, out=scores) @ value.contiguous()).transpose(1, 2), None


def use_plain_attention(encoder: nn.Module) -> None:
    """Makes the encoder's layers use this attention. It is for inference only."""
    AttentionInterface.register(_NAME, _attend)
    for module in encoder.modules():
        if config := getattr(module, "config", None):
            config._attn_implementation = _NAME
