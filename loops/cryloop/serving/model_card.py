"""An exported model's README, which the Hugging Face hub reads as a model card."""

from pathlib import Path
from typing import Any

import jinja2
import yaml

from cryloop.report.gate_messages import gated
from cryloop.report.messages import NOT_A_DEVICE, coverage, detected, in_words
from cryloop.report.shareable import hub_name
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.levels import level_of
from cryloop_platform.embedding.brought import is_brought
from cryloop_platform.system.own_code import is_code

_TASK = "audio-classification"
_METRICS = {"balanced_accuracy": "Balanced accuracy", "accuracy": "Accuracy"}


def model_card(description: dict[str, Any], settings: Settings) -> str:
    """Returns the card of the model that model.json describes, and that `settings` made."""
    text = (Path(__file__).parent / "model_card.md").read_text("utf-8")
    template = jinja2.Template(text, trim_blocks=True)
    template.globals.update(
        in_words=in_words,
        coverage=coverage,
        detected=detected,
        gated=gated,
        is_code=is_code,
        is_brought=is_brought,
    )
    header = yaml.safe_dump(_front_matter(description, settings), sort_keys=False)
    return f"---\n{header}---\n\n{template.render(**description, notice=NOT_A_DEVICE)}\n"


def _front_matter(description: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Returns the hub's fields. The licence is left for the model's owner to add."""
    fields: dict[str, Any] = {
        "library_name": "cryloop",
        "pipeline_tag": _TASK,
        "tags": ["audio", "cryloop"],
    }
    if base := _base_model(settings):
        fields["base_model"] = base
    score = description["score"]
    if score and score["balanced_accuracy"] is not None:
        result = {
            "task": {"type": _TASK},
            "dataset": {"name": "Test infants of its project", "type": "private", "split": "test"},
            "metrics": [
                {
                    "type": key,
                    "name": f"{name} over {score['unit']}s",
                    "value": round(score[key], 4),
                }
                for key, name in _METRICS.items()
            ],
        }
        fields["model-index"] = [{"name": "Audio classifier", "results": [result]}]
    return fields


def _base_model(settings: Settings) -> str | None:
    """Returns the hub's name for the pretrained weights, if they came from there."""
    model = settings.model
    if model.kind == "head" or level_of(settings).marks_regions:
        return hub_name(settings.encoder.name)
    name = None if is_code(model.network) else hub_name(model.checkpoint or "")
    return f"timm/{name}" if name and "/" not in name and model.network != "ssl" else name
