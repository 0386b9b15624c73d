"""What a project asks, read from the labelling config that `studio/label_config.py` wrote."""

import json
import unicodedata
from typing import Literal
from xml.etree.ElementTree import Element, fromstring

from pydantic import BaseModel, Field


class Option(BaseModel):
    """A class, or another answer such as "unsure"."""

    name: str
    key: str | None
    description: str
    colour: str | None
    former_names: list[str] = Field(exclude=True)

    def is_called(self, name: str) -> bool:
        """Whether `name` is this option's name now, or was before a renaming."""
        return _folded(name) in map(_folded, [self.name, *self.former_names])


class Question(BaseModel):
    """The level of a project, and the answers that it takes."""

    level: Literal["clip", "region", "infant"]
    classes: list[Option]
    flags: list[Option]  # the answers that are no class

    @property
    def choices(self) -> list[Option]:
        """The options that answer a whole task. At the region level, classes only name regions."""
        return self.flags if self.level == "region" else self.classes + self.flags


def read_question(config: str) -> Question:
    """The question that a project's labelling config, in Label Studio's XML, asks."""
    view = fromstring(config)
    labels, choices = view.findall(".//Label"), view.findall(".//Choice")
    if labels:
        return Question(level="region", classes=_options(labels), flags=_options(choices))
    return Question(
        level="infant" if view.find(".//Audio") is None else "clip",
        classes=_options([choice for choice in choices if choice.get("kind") != "flag"]),
        flags=_options([choice for choice in choices if choice.get("kind") == "flag"]),
    )


def present_name(name: str, options: list[Option]) -> str | None:
    """What the option once called `name` is called now, or None if there is no such option."""
    return next((option.name for option in options if option.is_called(name)), None)


def _options(tags: list[Element]) -> list[Option]:
    return [
        Option(
            name=_plain(tag.attrib["value"]),
            key=tag.get("hotkey"),
            description=_plain(tag.get("hint", "")),
            colour=tag.get("background"),
            former_names=json.loads(tag.get("formerly", "[]")),
        )
        for tag in tags
    ]


def _plain(text: str) -> str:
    """Undoes the config's escape of the dollar sign."""
    return text.replace("\N{FULLWIDTH DOLLAR SIGN}", "$")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
