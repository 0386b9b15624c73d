"""ELAN's .eaf, in milliseconds. A reference tier takes its parent's times."""

from pathlib import Path

from pympi import Eaf

from cryloop_platform.errors import UserError
from cryloop_platform.io.annotations.marks import MAX_BYTES, Mark, in_tiers
from cryloop_platform.system.files import check_size


def read(path: Path, duration_s: float, sample_rate: int) -> list[Mark]:
    check_size(path, MAX_BYTES)
    try:
        document = Eaf(str(path), suppress_version_warning=True)
        entries = [
            entry
            for tier in document.get_tier_names()
            for entry in document.get_annotation_data_for_tier(tier)
        ]
        return [Mark(start / 1000, end / 1000, label or "") for start, end, label, *_ in entries]
    except Exception as error:  # pympi raises plain Exception
        raise UserError(
            f"{path.name} is not an ELAN file with all its times set: {error}"
        ) from error


def write(path: Path, marks: list[Mark], duration_s: float) -> None:
    document = Eaf(author="cryloop")
    document.remove_tier("default")
    for position, tier in enumerate(in_tiers(marks), 1):
        document.add_tier(f"labels {position}")
        for start, end, label in tier:
            document.add_annotation(
                f"labels {position}",
                round(start * 1000),
                max(round(end * 1000), round(start * 1000) + 1),
                label,
            )
    document.to_file(str(path))
