"""A project's labelling config, and how a result in Label Studio reads as an answer.

The config lays out Label Studio's stock page. cryloop's own page reads its question from it too.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from cryloop_platform.config.settings import Settings
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.records import Region, Task, Verdict

# The colours of regions, by class. Five are Okabe and Ito's. The others were chosen to lie far
# from the rest in CIELAB, with full colour vision and with each kind of colour blindness.
REGION_COLOURS = (
    *("#e69f00", "#56b4e9", "#aa0000", "#009e73", "#f0e442", "#0072b2", "#bbddcc", "#9977ff"),
    *("#555566", "#99aa55", "#883333", "#44ee99", "#dd4400", "#bb88aa", "#5533bb", "#ddccee"),
)
_CLASS_KEYS = "1234567890qwertyasdfghjkl"  # the bottom row is left for the page's own keys
_NOTHING = "nothing to mark"
# The answers that are no class, with their keys.
_FLAG_KEYS = {
    "clip": {"unsure": "x", "bad audio": "b"},
    "region": {_NOTHING: "n", "unsure": "x", "bad audio": "b"},
    "infant": {"another diagnosis": "o", "no record": "n", "unsure": "x"},
}
_FLAG_VERDICTS: dict[str, Verdict] = {
    "unsure": "unsure",
    "bad audio": "bad_audio",
    "bad_audio": "bad_audio",
    "another diagnosis": "no_label",
    "no record": "no_label",
}
_HELP = {
    "clip": "Space plays. A key chooses, and Ctrl+Enter submits.",
    "region": "Space plays. Press a label's key, then drag over the sound. Ctrl+Enter submits.",
    "infant": "Look up this infant's diagnosis. A key chooses, and Ctrl+Enter submits.",
}


def labelling_config(
    settings: Settings, classes: Sequence[str], class_ids: Mapping[str, int], with_context: bool
) -> str:
    """The config as XML. It has no spectrogram, because Label Studio draws a wrong frequency axis.

    Args:
        settings: Gives the level, the classes' descriptions and the length of the context.
        classes: The present names, in the order of their ids.
        class_ids: The id for the folded form of every present and former name.
        with_context: Whether a second player has the clip with the sound around it.
    """
    view = Element("View")
    _add_line(view, _HELP[settings.level])
    if settings.level == "infant":
        target = "study_id"
        # Choices must be about a Text, but only a Header can be made large on the stock page.
        SubElement(view, "Header", value="$study_id", style="font-size: 64px; line-height: 1.2")
        hidden = SubElement(view, "View", style="display: none")
        SubElement(hidden, "Text", name=target, value="$study_id")
    else:
        target = "audio"
        SubElement(view, "Audio", name=target, value="$audio", hotkey="space", height="160")
    _add_answers(view, target, settings, classes, class_ids)
    for name, description in settings.descriptions.items():
        _add_line(view, f"{name}: {description}", "font-size: 14px; margin: 2px 0")
    if with_context:
        seconds = settings.studio.context_s
        _add_line(view, f"A clip of under {seconds:g} s with the sound around it (C plays):")
        SubElement(view, "Audio", name="context", value="$context", hotkey="c", height="80")
    return tostring(view, "unicode")


def _add_line(view: Element, text: str, style: str = "") -> None:
    style = f"font-weight: normal; {style}"
    SubElement(view, "Header", value=_literal(text), size="5", style=style)


def _add_answers(
    view: Element,
    target: str,
    settings: Settings,
    classes: Sequence[str],
    class_ids: Mapping[str, int],
) -> None:
    """Adds the classes and the other answers. `formerly` and `kind` are for cryloop's page."""
    descriptions = {normalize_key(name): text for name, text in settings.descriptions.items()}
    options = []
    for class_id, name in enumerate(classes):
        option = {"value": _literal(name)}
        if class_id < len(_CLASS_KEYS):
            option["hotkey"] = _CLASS_KEYS[class_id]
        if description := descriptions.get(normalize_key(name)):
            option["hint"] = _literal(description)
        names = {known for known, owner in class_ids.items() if owner == class_id}
        if former := names - {normalize_key(name)}:
            option["formerly"] = _literal(json.dumps(sorted(former), ensure_ascii=False))
        options.append(option)

    choices = Element("Choices", name="label", toName=target, showInline="true")
    if settings.level == "region":
        labels = SubElement(view, "Labels", name="regions", toName=target)
        for class_id, option in enumerate(options):
            colour = REGION_COLOURS[class_id % len(REGION_COLOURS)]
            SubElement(labels, "Label", option, background=colour)
        choices.set("choice", "single")
    else:
        for option in options:
            SubElement(choices, "Choice", option)
        choices.attrib.update(choice="single-radio", required="true")
    for name, key in _FLAG_KEYS[settings.level].items():
        if name not in class_ids:
            SubElement(choices, "Choice", value=name, hotkey=key, kind="flag")
    view.append(choices)


def _literal(text: str) -> str:
    """Escapes the dollar sign, which Label Studio reads as the start of a variable."""
    return text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")


def proposed_result(task: Task, classes: Sequence[str]) -> list[dict[str, Any]]:
    """The regions that the model proposes for a task, as the result of a prediction."""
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
    """The verdict, class id and regions that the result of an annotation stands for.

    Label Studio checks nothing that it stores, so whatever does not fit the question is "invalid".
    """
    try:
        chosen = [
            normalize_key(name) for item in result for name in item["value"].get("choices", [])
        ]
        for name in chosen:
            if name in _FLAG_VERDICTS and name not in class_ids:
                return _FLAG_VERDICTS[name], None, None
        if level != "region":
            (name,) = chosen
            return "class", class_ids[name], None
        marks = [item for item in result if item["type"] == "labels"]
        if _NOTHING in chosen:
            # The stock page leaves proposed regions in place. Only drawn ones contradict this.
            if all(mark.get("origin") == "prediction" for mark in marks):
                return "regions", None, ()
        elif regions := _regions(marks, task, class_ids):
            return "regions", None, regions
    except (KeyError, ValueError, TypeError, AttributeError):
        pass
    return "invalid", None, None


def _regions(
    marks: Sequence[Mapping[str, Any]], task: Task, class_ids: Mapping[str, int]
) -> tuple[Region, ...]:
    """The marks as samples of the recording, cut to the task's excerpt and in order."""
    first, last = task.subject.start or 0, task.subject.stop or 0
    regions = [
        Region(
            max(first + round(mark["value"]["start"] * RATE), first),
            min(first + round(mark["value"]["end"] * RATE), last),
            class_ids[normalize_key(name)],
        )
        for mark in marks
        for name in mark["value"]["labels"]
    ]
    return tuple(sorted(region for region in regions if region.stop > region.start))
