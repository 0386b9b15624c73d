"""What every speech encoder offers: hidden states of a padded batch that do not depend on the padding."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from cryloop_platform.embedding.pretrained import download_failed
from cryloop_platform.errors import UserError

FRAME_SAMPLES = 320


class Encoder(nn.Module):
    """Split in two, because fine-tuning keeps the output of the frozen `front` from one epoch to the next."""

    width: int
    can_replay = (
        True  # `states` does all its work on the device, so that a CUDA graph can record it
    )

    def front(self, waves: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Waves (clips, samples) to convolutional features (clips, frames, channels) and each clip's frame count."""
        raise NotImplementedError

    def states(self, features: Tensor, frames: Tensor) -> list[Tensor]:
        """The input of the first transformer layer, then the output of each, all (clips, frames, width)."""
        raise NotImplementedError

    def convolutions(self) -> list[nn.Module]:
        """The modules that `front` runs."""
        raise NotImplementedError

    def lower_precision(self) -> None:
        """For inference under autocast, which would otherwise convert every weight at every call."""
        for module in self.modules():
            if parametrize.is_parametrized(module, "weight"):
                parametrize.remove_parametrizations(module, "weight")
            # A convolution of the raw wave stays exact: a norm is folded into it.
            if isinstance(module, nn.Linear) or (
                isinstance(module, nn.Conv1d) and module.in_channels > 1
            ):
                module.bfloat16()
            if isinstance(module, nn.Conv1d):
                module.weight.data = (
                    module.weight.mT.contiguous().mT
                )  # the layout that `convolve` runs in


def valid(lengths: Tensor, size: int) -> Tensor:
    """(clips, size), true where a position is no padding."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def convolve(conv: nn.Conv1d, frames: Tensor) -> Tensor:
    """A Conv1d on (clips, time, channels). Channels-last spares two transposes and takes oneDNN's fast kernels."""
    image = frames.contiguous().unsqueeze(1).permute(0, 3, 1, 2)
    padding = (0, int(conv.padding[0]))
    result = nn.functional.conv2d(
        image, conv.weight.unsqueeze(2), conv.bias, (1, *conv.stride), padding, 1, conv.groups
    )
    return result.squeeze(2).transpose(1, 2)


def load_weights(model_class: Any, name: str, config: Any, needed: str = "") -> Any:
    """Refuses a checkpoint that leaves any weight under the prefix `needed` random."""
    try:
        model, found = model_class.from_pretrained(
            name, config=config, dtype=torch.float32, output_loading_info=True
        )
    except OSError as error:
        raise download_failed(name, error) from error
    # The masking vector serves pre-training only, and checkpoints for recognition lack it.
    missing = [
        key
        for key in found["missing_keys"]
        if key.startswith(needed) and key != "masked_spec_embed"
    ]
    if missing:
        raise UserError(
            f"{name} lacks {len(missing)} of the encoder's weights, such as {missing[0]}."
        )
    return model
