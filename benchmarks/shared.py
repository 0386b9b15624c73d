"""What all benchmarks need: the data, a place for caches, and tables as the docs show them."""

import functools
import itertools
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import platformdirs

from cryloop.studies.study import Study, load_study
from cryloop.workspace.ingest import Source
from cryloop_platform.config.settings import Settings

CACHE = platformdirs.user_cache_path("cryloop") / "benchmarks"


def data() -> Path:
    """Returns the folder of real audio, or exits with advice."""
    if "CRYLOOP_DATA" not in os.environ:
        sys.exit(
            "Set CRYLOOP_DATA to the folder with the five corpora; "
            "docs/development.md describes it."
        )
    return Path(os.environ["CRYLOOP_DATA"]).absolute()


@functools.cache
def study(name: str) -> Study:
    """Returns the labelled corpus in the folder of that name."""
    return load_study(Source(data() / name / "manifest.csv"), Settings(), CACHE)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, each row as soon as it is known."""
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
