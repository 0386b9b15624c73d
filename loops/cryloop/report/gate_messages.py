"""What `export model` and the model card say about the gate."""

from collections.abc import Mapping
from typing import Any

from cryloop.report.messages import in_words


def gated(gate: Mapping[str, Any]) -> str:
    """Returns what the gate does, and what it changes on the test infants."""
    said = f"A gate keeps sounds that are unlike a cry out of the class {gate['target']}."
    if gate["cries"] or gate["others"]:
        said += (
            f" Of the test clips that the classifier calls {gate['target']}, it turns away "
            f"{gate['cries_turned_away']} of the {gate['cries']} that are, and "
            f"{gate['others_turned_away']} of the {gate['others']} that are not."
        )
    if gate["score"]["balanced_accuracy"] is not None:
        said += f" With it, as `predict` runs: {in_words(gate['score'])}."
    return said
