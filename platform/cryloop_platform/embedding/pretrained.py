"""Finding pretrained weights. A failed download is an error, never random weights."""

from pathlib import Path
from typing import Any

from cryloop_platform.errors import UserError

ENCODERS = "encoders"  # a project's folder of adapted encoders, beside that of its rounds


def located(name: str) -> str:
    """Returns the folder of a checkpoint that was downloaded before, and otherwise `name`.

    Loading from the folder opens no connection.
    """
    from huggingface_hub import try_to_load_from_cache

    if not Path(name).is_dir():
        for weights in ("model.safetensors", "pytorch_model.bin"):
            if isinstance(found := try_to_load_from_cache(name, weights), str):
                return str(Path(found).parent)
    return name


def download_failed(name: str, error: Exception) -> UserError:
    """Returns the error to show when the weights of `name` could not be loaded."""
    cause = (str(error).strip() or type(error).__name__).splitlines()[0]
    return UserError(
        f"Cannot load the weights of {name}: "
        f"{cause}\nCheck the name and the connection, or name a folder."
    )


def image_backbone(name: str, pretrained: bool = True, **options: Any) -> Any:
    """Returns a timm model without its classifier.

    Args:
        name: A timm name, or a folder that timm saved.
        pretrained: False leaves the weights random, for a caller that loads its own.
        options: Passed on to `timm.create_model`.
    """
    import timm

    try:
        is_local = Path(name).is_dir()
        if is_local and not (Path(name) / "config.json").is_file():
            raise OSError("the folder has no config.json")
        cached = Path(located(f"timm/{name}")) / "model.safetensors" if not is_local else None
        overlay = {"file": str(cached)} if cached and cached.is_file() else None
        model_name = f"local-dir:{name}" if is_local else name
        return timm.create_model(
            model_name, pretrained, pretrained_cfg_overlay=overlay, num_classes=0, **options
        )
    except Exception as error:  # the hub, httpx and timm share no base class
        raise download_failed(name, error) from error
