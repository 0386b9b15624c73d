"""The command that adapts a project's encoder to its audio."""

from typing import TYPE_CHECKING, Annotated

import typer

from cryloop.cli.options import Commands, Common
from cryloop.report.messages import many
from cryloop_platform.config.defaults import ADAPT_STEPS

if TYPE_CHECKING:
    from cryloop.rounds.adapt import Adapted

app = Commands()


@app.command()
def adapt(
    common: Common,
    steps: Annotated[
        int, typer.Option(min=1, max=1_000_000, help="Batches of 16 clips to train on.")
    ] = ADAPT_STEPS,
) -> None:
    """Train the encoder on the training infants' audio, and use it if the labels prefer it."""
    common.show(common.project().adapt(steps), _in_words)


def _in_words(result: "Adapted") -> str:
    audio = f"{many(result['clips'], 'clip')} of {many(result['infants'], 'training infant')}"
    made = "Adapted the encoder" if result["is_new"] else "The encoder was already adapted"
    lines = [f"{made} to {audio}: {result['encoder']}"]
    if found := result["comparison"]:
        lines.append(
            f"Held-out loss on the labels of {many(found['infants'], 'training infant')}: "
            f"{found['loss_adapted']:.3f} adapted, {found['loss_before']:.3f} before "
            f"(standard error of the difference {found['standard_error']:.3f})."
        )
    if result["is_used"]:
        lines.append("The labels prefer it, so the project uses it from the next round on.")
    elif found:
        lines.append("The labels do not clearly prefer it, so the project keeps its encoder.")
    else:
        lines.append(
            "The project keeps its encoder. To judge the new one, `cryloop adapt` needs clip or "
            "infant labels of two classes, from five training infants each."
        )
    return "\n".join(lines)
