"""What `ingest --embeddings` prints."""

from collections.abc import Mapping
from typing import Any

from cryloop.report.messages import many


def brought(vectors: Mapping[str, Any]) -> list[str]:
    """Returns lines on the vectors that an ingest took, replaced and still lacks."""
    lines = [
        f"Took vectors of {vectors['width']:,} numbers for {many(vectors['clips'], 'clip')}. "
        f"encoder.name in cryloop.yaml is now {vectors['encoder']}."
    ]
    if vectors["changed"]:
        lines.append(
            f"{many(vectors['changed'], 'clip')} had other vectors before, which earlier rounds "
            "keep. `cryloop train` uses the new ones."
        )
    if vectors["windows"]:
        lines.append(
            f"{vectors['windows']:,} clips share the vector of a longer row. "
            "Rows with a start and an end would give each its own."
        )
    if vectors["lacking"]:
        lines.append(
            f"Training waits for the vectors of {many(vectors['lacking'], 'other clip')}. "
            "Ingest their source with --embeddings too."
        )
    return lines
