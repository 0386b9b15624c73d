"""Speech encoders by checkpoint name. A new family is one file here and one line in FAMILIES."""

import pkgutil
from pathlib import Path
from typing import Any

from safetensors.torch import load_model, save

from cryloop_platform.embedding.cached import is_users_own
from cryloop_platform.embedding.encoders.base import Encoder
from cryloop_platform.embedding.pretrained import download_failed, located
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.system.own_code import without_folder

# Named as text, because importing a model from transformers takes seconds.
FAMILIES = {
    "whisper": "whisper:Whisper",
    "wav2vec2": "wav2vec:Wav2Vec",
    "hubert": "wav2vec:Wav2Vec",
    "wavlm": "wav2vec:Wav2Vec",
}
_CUT_WEIGHTS = "encoder.safetensors"  # the file that `save_encoder` writes


def load_config(name: str) -> Any:
    """Returns the transformers configuration of a checkpoint on the hub or in a folder."""
    import transformers

    if is_users_own(name):
        raise UserError(
            "Adapting, marking regions and fine-tuning need the layers of a speech encoder. "
            f"{without_folder(name)} gives only vectors, so name a checkpoint in its place."
        )
    if name.endswith(".py"):
        raise UserError(f"Name the function or class too, as in {name}:encode.")
    # Loading part of a checkpoint is the point here, and transformers would list every weight left
    # out.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.AutoConfig.from_pretrained(located(name))
    except (OSError, ValueError) as error:
        raise download_failed(name, error) from error


def load_encoder(name: str, layers: int | None = None, pretrained: bool = True) -> Encoder:
    """Returns a checkpoint's encoder, in evaluation mode.

    Args:
        name: A name on the hub, or a folder.
        layers: How many transformer layers to keep, from the first. Default: all.
        pretrained: False leaves the weights random, for a caller that loads its own.
    """
    config = load_config(name)
    if config.model_type not in FAMILIES:
        raise unknown("encoder family", config.model_type, FAMILIES)
    depth = config.num_hidden_layers
    if layers is not None and not 0 <= layers <= depth:
        raise UserError(f"{name} has layers 0 to {depth}, so it has no layer {layers}.")
    family = pkgutil.resolve_name(f"{__name__}.{FAMILIES[config.model_type]}")
    is_cut = Path(name, _CUT_WEIGHTS).is_file()
    kept = depth if layers is None else layers
    encoder = family(located(name), config, kept, pretrained and not is_cut).eval()
    if is_cut:
        missing, _ = load_model(encoder, Path(name, _CUT_WEIGHTS), strict=False)
        if missing:
            raise UserError(
                f"{name} holds only its checkpoint's first layers, and not all up to {kept}. "
                "Choose lower encoder.layers."
            )
    return encoder


def save_encoder(name: str, layers: int, folder: Path) -> None:
    """Saves a checkpoint's first `layers` layers in `folder`, where `load_encoder` finds them."""
    write_encoder(load_encoder(name, layers), name, folder)


def write_encoder(encoder: Encoder, name: str, folder: Path) -> None:
    """Saves an encoder that was loaded from the checkpoint `name`, with its present weights."""
    load_config(name).save_pretrained(folder)
    (folder / _CUT_WEIGHTS).write_bytes(save(encoder.state_dict()))
