"""What every speech encoder offers: hidden states that do not depend on a batch's padding."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from cryloop_platform.embedding.pretrained import download_failed
from cryloop_platform.errors import UserError

FRAME_SAMPLES = 320  # between two frames of any encoder: 20 ms


class Encoder(nn.Module):
    """A speech encoder in two halves: `front`, the convolutions, and `states`, the transformer.

    It is split because fine-tuning keeps the output of the frozen front from one epoch to the next.
    A subclass is built as `Family(name, config, layers, pretrained)`.
    """

    width: int
    # Whether `states` does all its work on the device, so that a CUDA graph can record it.
    can_replay = True

    def front(self, waves: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Runs the convolutions on a padded batch.

        Args:
            waves: (clips, samples), padded with zeros.
            lengths: (clips,), each clip's own number of samples.

        Returns:
            The features, (clips, frames, channels), and each clip's own number of frames.
        """
        raise NotImplementedError

    def states(self, features: Tensor, frames: Tensor) -> list[Tensor]:
        """Runs the transformer on what `front` returned.

        Returns:
            The input of the first layer, then the output of each, all (clips, frames, width).
        """
        raise NotImplementedError

    def convolutions(self) -> list[nn.Module]:
        """Returns the modules that `front` runs."""
        raise NotImplementedError

    def lower_precision(self) -> None:
        """Converts the weights to bfloat16 in place, for inference.

        Autocast would otherwise convert every weight at every call.
        """
        for module in self.modules():
            if parametrize.is_parametrized(module, "weight"):
                parametrize.remove_parametrizations(module, "weight")
            # A convolution of the raw wave stays exact: a norm is folded into it.
            if isinstance(module, nn.Linear) or (
                isinstance(module, nn.Conv1d) and module.in_channels > 1
            ):
                module.bfloat16()
            if isinstance(module, nn.Conv1d):
                # The layout that `convolve` runs in.
                module.weight.data = module.weight.mT.contiguous().mT


def valid(lengths: Tensor, size: int) -> Tensor:
    """Returns a mask, (clips, size), that is true up to each clip's length and false on padding."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def convolve(conv: nn.Conv1d, frames: Tensor) -> Tensor:
    """Applies a Conv1d to (clips, time, channels), and returns the same layout.

    Channels-last spares two transposes and takes oneDNN's fast kernels.
    """
    image = frames.contiguous().unsqueeze(1).permute(0, 3, 1, 2)
    padding = (0, int(conv.padding[0]))
    result = nn.functional.conv2d(
        image, conv.weight.unsqueeze(2), conv.bias, (1, *conv.stride), padding, 1, conv.groups
    )
    return result.squeeze(2).transpose(1, 2)


def load_weights(model_class: Any, name: str, config: Any, needed: str = "") -> Any:
    """Returns a transformers model of `model_class` with the weights of the checkpoint `name`.

    It refuses a checkpoint that would leave any weight under the prefix `needed` random.
    """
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
