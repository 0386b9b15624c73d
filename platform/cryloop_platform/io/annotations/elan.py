"""ELAN's .eaf, in milliseconds from the media's time origin."""

import re
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations.marks import Context, Mark, Tiers, named_tiers
from cryloop_platform.io.tables import normalize_key

_Spans = dict[str, tuple[float, float]]  # by annotation id: start and end in milliseconds


def read(path: Path, context: Context) -> Tiers:
    """Every tier. Parts with no times of their own share their parent's evenly, as ELAN shows."""
    try:
        document = ElementTree.parse(path).getroot()
        if document.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"it holds a {document.tag}")
        for tier in _parents_first(document):
            if parent := tier.get("PARENT_REF"):
                context.top_tiers[tier.attrib["TIER_ID"]] = context.top_tiers.get(parent, parent)
        origin = _time_origin(path, document, context.audio_name)
        spans = _aligned_spans(document)
        _add_reference_spans(document, spans)
        return {
            tier.attrib["TIER_ID"]: _marks(tier, spans, origin, context)
            for tier in document.iter("TIER")
        }
    except UserError:
        raise
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UserError(
            f"{path.name} is not an ELAN file that can be read ({error}). Save it again in ELAN."
        ) from error


def _marks(tier: Element, spans: _Spans, origin: float, context: Context) -> list[Mark]:
    marks, untimed = [], 0
    for annotation in tier.iterfind("ANNOTATION/*"):
        label = annotation.findtext("ANNOTATION_VALUE", "")
        if span := spans.get(annotation.attrib["ANNOTATION_ID"]):
            marks.append(Mark((span[0] + origin) / 1000, (span[1] + origin) / 1000, label))
        elif label.strip():
            untimed += 1
    if untimed:
        name = tier.attrib["TIER_ID"]
        context.remarks.append(f"annotations with no time on {name!r} were not read ({untimed})")
    return marks


def _time_origin(path: Path, document: Element, audio_name: str) -> float:
    """Where in the audio ELAN's time starts. Each linked file has an origin of its own."""
    for header in document.iter("HEADER"):
        if (unit := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
            raise UserError(f"{path.name} counts time in {unit}. Save it again in ELAN.")
    origins = {}
    for media in document.iter("MEDIA_DESCRIPTOR"):
        name = re.split(r"[/\\]", unquote(media.get("MEDIA_URL", "")))[-1]
        origins[normalize_key(name)] = float(media.get("TIME_ORIGIN", 0))
    audio = normalize_key(audio_name or path.name)
    if audio in origins:
        return origins[audio]
    namesakes = {origin for name, origin in origins.items() if Path(name).stem == Path(audio).stem}
    candidates = namesakes or set(origins.values()) or {0.0}
    if len(candidates) > 1:
        raise UserError(
            f"{path.name} links files that start at different times, and none is {audio}. "
            "Link the recording in ELAN, and save again."
        )
    return candidates.pop()


def _aligned_spans(document: Element) -> _Spans:
    times = {
        slot.attrib["TIME_SLOT_ID"]: float(slot.attrib["TIME_VALUE"])
        for slot in document.iter("TIME_SLOT")
        if "TIME_VALUE" in slot.attrib
    }
    tiers = [
        {
            annotation.attrib["ANNOTATION_ID"]: (
                annotation.attrib["TIME_SLOT_REF1"],
                annotation.attrib["TIME_SLOT_REF2"],
            )
            for annotation in tier.iter("ALIGNABLE_ANNOTATION")
        }
        for tier in _parents_first(document)
    ]
    for slots in tiers:
        _interpolate(dict(slots.values()), times)
    return {
        annotation: (times[start], times[end])
        for slots in tiers
        for annotation, (start, end) in slots.items()
        if start in times and end in times
    }


def _parents_first(document: Element) -> list[Element]:
    children = defaultdict(list)
    for tier in document.iter("TIER"):
        children[tier.get("PARENT_REF")].append(tier)
    ordered = children.pop(None, [])
    for tier in ordered:  # grows as it goes
        ordered += children.pop(tier.attrib["TIER_ID"], [])
    return ordered + [tier for orphans in children.values() for tier in orphans]


def _interpolate(following: dict[str, str], times: dict[str, float]) -> None:
    """Spaces the slots that have no time evenly between the two that have one."""
    for first in [slot for slot in following if slot in times]:
        chain, slot = [], following.pop(first)
        while slot not in times and slot in following:
            chain.append(slot)
            slot = following.pop(slot)
        if slot in times:
            step = (times[slot] - times[first]) / (len(chain) + 1)
            times |= {inner: times[first] + step * place for place, inner in enumerate(chain, 1)}


def _add_reference_spans(document: Element, spans: _Spans) -> None:
    for tier in _parents_first(document):
        # By parent: each annotation's id, under the id of the one before it.
        parts: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
        for annotation in tier.iter("REF_ANNOTATION"):
            siblings = parts[annotation.attrib["ANNOTATION_REF"]]
            previous = annotation.get("PREVIOUS_ANNOTATION")
            siblings[previous].append(annotation.attrib["ANNOTATION_ID"])
        for parent, after in parts.items():
            if parent not in spans:
                continue
            ordered = after.pop(None, [])
            for part in ordered:  # grows as it goes
                ordered += after.pop(part, [])
            start, end = spans[parent]
            for place, part in enumerate(ordered):
                step = (end - start) / len(ordered)
                spans[part] = (start + step * place, start + step * (place + 1))


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    """Writes whole milliseconds, and at least one for each span."""
    from pympi import Eaf

    document = Eaf(author="cryloop")
    document.remove_tier("default")
    for name, tier in named_tiers(marks).items():
        document.add_tier(name)
        for start, end, label in tier:
            start_ms = round(start * 1000)
            document.add_annotation(name, start_ms, max(round(end * 1000), start_ms + 1), label)
    document.to_file(str(path))
