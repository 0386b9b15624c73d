"""The labelling page, and how what is done on it reads as an answer."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from cryloop_platform.config.settings import Settings
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.records import Region, Task, Verdict

_HOTKEYS = "1234567890qwertyasdfghjkl"
_NOTHING = "nothing to mark"
_FLAGS: dict[str, Verdict] = {
    "unsure": "unsure",
    "bad audio": "bad_audio",
    "bad_audio": "bad_audio",
}
_HELP = {
    "clip": "Space plays. A key chooses, and Ctrl+Enter submits.",
    "region": "Space plays. Press a label's key, then drag over the sound. Ctrl+Enter submits.",
    "infant": "Look up this infant's diagnosis in the records. A key chooses, and Ctrl+Enter submits.",
}


def _literal(text: str) -> str:
    """Label Studio reads a dollar sign as the start of a variable."""
    return text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")


def labelling_config(settings: Settings, classes: Sequence[str], with_context: bool) -> str:
    """There is no spectrogram, because Label Studio draws its frequency axis wrongly."""
    view = Element("View")
    target = "study_id" if settings.level == "infant" else "audio"
    SubElement(view, "Header", value=_HELP[settings.level], size="5", style="font-weight: normal")
    if settings.level == "infant":
        SubElement(
            SubElement(view, "View", style="font-size: 2em; margin: 0.5em 0"),
            "Text",
            name=target,
            value="$study_id",
        )
    else:
        SubElement(view, "Audio", name=target, value="$audio", hotkey="space", height="160")
    if settings.level == "region":
        group = SubElement(view, "Labels", name="regions", toName=target)
        tag = "Label"
    choices = SubElement(
        view, "Choices", name="label", toName=target, choice="single-radio", showInline="true"
    )
    if settings.level == "region":
        choices.set("choice", "single")
        SubElement(choices, "Choice", value=_NOTHING, hotkey="n")
    else:
        group, tag = choices, "Choice"
        choices.set("required", "true")
    for position, name in enumerate(classes):
        SubElement(
            group,
            tag,
            {"value": _literal(name)}
            | ({"hotkey": _HOTKEYS[position]} if position < len(_HOTKEYS) else {}),
        )
    SubElement(choices, "Choice", value="unsure", hotkey="x")
    if settings.level != "infant":
        SubElement(choices, "Choice", value="bad audio", hotkey="b")
    for name, description in settings.descriptions.items():
        SubElement(
            view,
            "Header",
            value=_literal(f"{name}: {description}"),
            size="5",
            style="font-weight: normal; font-size: 14px; margin: 2px 0",
        )
    if with_context:
        text = f"The same clip with up to {settings.studio.context_s:g} s on each side (C plays):"
        SubElement(view, "Header", value=text, size="5", style="font-weight: normal")
        SubElement(view, "Audio", name="context", value="$context", hotkey="c", height="80")
    return tostring(view, "unicode")


def proposed_result(task: Task, classes: Sequence[str]) -> list[dict[str, Any]]:
    offset = task.subject.start or 0
    return [
        {
            "id": f"proposed{position}",
            "from_name": "regions",
            "to_name": "audio",
            "type": "labels",
            "value": {
                "start": (start - offset) / RATE,
                "end": (stop - offset) / RATE,
                "channel": 0,
                "labels": [_literal(classes[class_id])],
            },
        }
        for position, (start, stop, class_id) in enumerate(task.proposal or ())
    ]


def read_result(
    result: Sequence[Mapping[str, Any]], task: Task, level: str, class_ids: Mapping[str, int]
) -> tuple[Verdict, int | None, tuple[Region, ...] | None]:
    """Label Studio checks nothing that it stores, so whatever does not fit the question is 'invalid'."""
    ids = {normalize_key(_literal(name)): class_id for name, class_id in class_ids.items()}
    try:
        chosen = [
            normalize_key(name) for item in result for name in item["value"].get("choices", [])
        ]
        if flags := [_FLAGS[name] for name in chosen if name in _FLAGS]:
            return flags[0], None, None
        if level != "region":
            (name,) = chosen
            return "class", ids[name], None
        first, last = task.subject.start or 0, task.subject.stop or 0
        regions = [
            Region(
                max(first + round(value["start"] * RATE), first),
                min(first + round(value["end"] * RATE), last),
                ids[normalize_key(name)],
            )
            for value in (item["value"] for item in result if item["type"] == "labels")
            for name in value["labels"]
        ]
    except (KeyError, ValueError, TypeError, AttributeError):
        return "invalid", None, None
    if bool(regions) == (_NOTHING in chosen):
        return "invalid", None, None
    return (
        "regions",
        None,
        tuple(sorted(region for region in regions if region.stop > region.start)),
    )
