"""Speech encoders by checkpoint name. A new family is one file here and one line in FAMILIES."""

import pkgutil
from pathlib import Path
from typing import Any

from safetensors.torch import load_model, save

from cryloop_platform.embedding.encoders.base import Encoder
from cryloop_platform.embedding.pretrained import download_failed, located
from cryloop_platform.errors import UserError, unknown

# Named as text, because importing a model from transformers takes seconds.
FAMILIES = {
    "whisper": "whisper:Whisper",
    "wav2vec2": "wav2vec:Wav2Vec",
    "hubert": "wav2vec:Wav2Vec",
    "wavlm": "wav2vec:Wav2Vec",
}
_CUT_WEIGHTS = "encoder.safetensors"


def load_config(name: str) -> Any:
    import transformers

    # Loading part of a checkpoint is the point here, and transformers would list every weight left out.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.AutoConfig.from_pretrained(located(name))
    except (OSError, ValueError) as error:
        raise download_failed(name, error) from error


def load_encoder(name: str, layers: int | None = None, pretrained: bool = True) -> Encoder:
    """The first `layers` transformer layers of a checkpoint (default: all), from the hub or a folder."""
    config = load_config(name)
    if config.model_type not in FAMILIES:
        raise unknown("encoder family", config.model_type, FAMILIES)
    depth = config.num_hidden_layers
    if layers is not None and not 0 <= layers <= depth:
        raise UserError(f"{name} has layers 0 to {depth}, so it has no layer {layers}.")
    family = pkgutil.resolve_name(f"{__name__}.{FAMILIES[config.model_type]}")
    is_cut = Path(name, _CUT_WEIGHTS).is_file()
    encoder = family(
        located(name), config, depth if layers is None else layers, pretrained and not is_cut
    ).eval()
    if is_cut:
        load_model(encoder, Path(name, _CUT_WEIGHTS))
    return encoder


def save_encoder(name: str, layers: int, folder: Path) -> None:
    """Only the layers in use, in a folder from which `load_encoder` gives them back."""
    load_config(name).save_pretrained(folder)
    (folder / _CUT_WEIGHTS).write_bytes(save(load_encoder(name, layers).state_dict()))
