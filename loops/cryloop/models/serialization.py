"""A model as a folder of safetensors and JSON, which runs no code unless the user names that."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from cryloop_platform.config.own_code import as_named
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.levels import level_of
from cryloop_platform.embedding.cached import resolved
from cryloop_platform.embedding.own import own_encoder
from cryloop_platform.embedding.pretrained import ENCODERS
from cryloop_platform.embedding.probe import is_alike
from cryloop_platform.errors import UserError
from cryloop_platform.system.own_code import UnusableCode, code_file, is_code
from cryloop_platform.system.precision import machine
from cryloop_platform.system.progress import say_once

if TYPE_CHECKING:
    from cryloop.models.protocol import Model

FORMAT = 2  # of a model's folder; head/format_1.py reads the heads of format 1
POOL = "pool.safetensors"  # a round's guesses, beside its model
CODE = "code"  # a round's folder for a copy of the user's file; cryloop never runs it unasked
_PROBE = "encoder_probe"  # among the weights: what the user's own encoder made of a fixed sound
_KEPT = {"level", "seed", "clips", "encoder", "model", "training", "pseudo"}


class UnreadableModel(UserError):
    """A model's files are missing or damaged, or the code that it needs is not at hand."""


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """Writes named arrays as one safetensors file."""
    # Written by us, so that a full disk is an OSError like any other.
    path.write_bytes(save({name: np.array(value, order="C") for name, value in arrays.items()}))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Returns the named arrays of a safetensors file, or raises `UnreadableModel`."""
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise UnreadableModel(
            f"Cannot read {path}: {error}. Copy an exported model again; "
            "in a project, `cryloop train` makes a new model."
        ) from error


def pool_guesses(folder: Path) -> dict[str, np.ndarray] | None:
    """Returns a round's `keys`, `guess`, `pseudo`, `y` and `place` by clip, or None if lost."""
    try:
        return read_arrays(folder / POOL)
    except UnreadableModel:
        return None


def has_own_encoder(settings: Settings) -> bool:
    """Returns whether a model predicts through an encoder that is the user's own code."""
    return settings.model.kind == "head" and is_code(settings.encoder.name)


def save_model(
    folder: Path, model: "Model", settings: Settings, classes: list[str], **facts: Any
) -> None:
    """Writes a model with the settings that predicting needs. `facts` go into model.json."""
    folder.mkdir(parents=True, exist_ok=True)
    state, code = model.state(), model.code
    if has_own_encoder(settings):
        encoder = own_encoder(settings.encoder)
        state, code = state | {_PROBE: encoder.probe}, encoder.code
    write_arrays(folder / "weights.safetensors", state)
    if code and (file := code_file(code.name)):
        (folder / CODE).mkdir(exist_ok=True)
        (folder / CODE / file.name).write_bytes(code.source)
    settings = settings.model_copy(update={"encoder": resolved(settings.encoder)})
    write_description(
        folder,
        {
            "format": FORMAT,
            "classes": classes,
            "settings": settings.model_dump(mode="json", include=_KEPT),
            **facts,
        },
    )


def write_description(folder: Path, description: dict[str, Any]) -> None:
    """Writes a model's model.json."""
    (folder / "model.json").write_text(json.dumps(description, indent=2))


def read_description(folder: Path) -> dict[str, Any]:
    """Returns a model's model.json, and refuses one in a newer format."""
    try:
        description = json.loads((folder / "model.json").read_text())
        is_newer = description["format"] > FORMAT
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UnreadableModel(
            f"{folder} is no cryloop model. `cryloop export model --out FOLDER` makes one."
        ) from error
    if is_newer:
        raise UserError(f"{folder} was written by a newer cryloop. Upgrade cryloop to use it.")
    if key := _damaged_key(description):
        raise _wrong_value(folder, key)
    return description


def _damaged_key(description: dict[str, Any]) -> str | None:
    """Returns the key of a description whose value would make predictions wrong, if any."""
    classes = description.get("classes")
    if not (isinstance(classes, list) and classes and all(isinstance(c, str) for c in classes)):
        return "classes"
    match description.get("detection"):
        case None | {"target": str(), "threshold": int() | float()}:
            return None
    return "detection"


def _wrong_value(folder: Path, key: str) -> UnreadableModel:
    return UnreadableModel(
        f"{folder / 'model.json'} has a wrong value for {key}. "
        "Export the model again, or upgrade cryloop if a newer one wrote it."
    )


def settings_of(folder: Path, named: Settings | None = None) -> Settings:
    """Returns a saved model's settings, pointed at the pretrained parts that it carries.

    Code in them can run only if the user's own settings, `named`, name it too.
    """
    try:
        saved = Settings.model_validate(read_description(folder).get("settings"))
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"])) or "settings"
        raise _wrong_value(folder, key) from error
    settings = as_named(saved, named, is_checked=True)
    if (own := folder.absolute() / "pretrained").is_dir():
        settings.encoder.name = settings.model.checkpoint = str(own)
    # A round finds its project's adapted encoder wherever the project has moved.
    if (encoder := Path(settings.encoder.name)).parent.name == ENCODERS:
        places = (above / ENCODERS / encoder.name for above in folder.absolute().parents)
        settings.encoder.name = str(next(filter(Path.is_dir, places), encoder))
    uses_encoder = settings.model.kind == "head" or level_of(settings).marks_regions
    if uses_encoder and settings.encoder.precision == "bfloat16" and not machine().has_bfloat16:
        say_once(
            "The model was fitted on bfloat16 vectors. "
            "This machine lacks bfloat16, and gives it float32 ones."
        )
        settings.encoder.precision = "float32"
    return settings


def load_model(folder: Path, named: Settings | None = None) -> "Model":
    """Returns the model saved in `folder`, ready to predict.

    One that was made with the user's own code loads only if their settings, `named`, name it.
    """
    from cryloop.models.head.format_1 import KernelHead, is_kernel_head
    from cryloop.models.registry import make_model

    settings = settings_of(folder, named)
    state = read_arrays(folder / "weights.safetensors")
    make = KernelHead if is_kernel_head(state) else make_model
    try:
        if has_own_encoder(settings):
            _check_encoder(settings, state.pop(_PROBE))
        model = make(settings, len(read_description(folder)["classes"]))
        model.load_state(state)
    except UnusableCode as error:
        kept = "".join(f"\nThe file as it was then is {file}." for file in folder.glob(f"{CODE}/*"))
        raise UnreadableModel(f"{error}{kept}") from error
    return model


def _check_encoder(settings: Settings, probe: np.ndarray) -> None:
    encoder = own_encoder(settings.encoder)
    if not is_alike(encoder.probe, probe):
        raise UnusableCode(
            f"{encoder.code} does not give the vectors that this model was trained on. "
            "Name the file as it was then, or train again."
        )
