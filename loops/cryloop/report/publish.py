"""A project's own W&B run, which is the lead's view of what the labels bought."""

from pathlib import Path
from typing import Any

from cryloop.report import shareable
from cryloop.report.progress import Progress, progress_of
from cryloop.workspace.core import Workspace
from cryloop_platform.config.settings import WandbSettings
from cryloop_platform.errors import UserError
from cryloop_platform.system.progress import warn
from cryloop_platform.tracking import delivery
from cryloop_platform.tracking.run import FOLDER, Run, path_in_outbox, runs_in_outbox


def project_run(workspace: Workspace, progress: Progress) -> Run:
    """Returns the run with a row for each round, and the project's summary as its own."""
    project_id, where = workspace.store.facts.id, workspace.settings.wandb
    run = Run(
        key=project_id,
        name=f"cryloop-{project_id}",
        job_type="project",
        group=project_id,
        mode=where.mode,
        entity=where.entity,
        project=where.project,
        config=shareable.project_config(workspace.settings),
        axes={"*": "labels"},
        may_exist=len(progress.rounds) > 1,
    )
    rows = [shareable.round_row(record) for record in progress.rounds]
    if rows:
        rows[-1] |= progress.figures
    for row in rows:
        run.add(row)
    # W&B would else show an old score for a model that has none now.
    earlier = [shareable.score_row("test", record["score_then"]) for record in progress.rounds]
    if (saved := path_in_outbox(workspace.folder / FOLDER, run.key)).exists():
        earlier.append(Run.load(saved).summary)
    run.summary = {name: None for row in rows + earlier for name in row if name.startswith("test/")}
    if rows:
        run.summary |= {name: rows[-1][name] for name in run.summary.keys() & rows[-1].keys()}
    run.summary |= shareable.score_row("test", progress.summary["score"])
    run.summary |= {**progress.figures, "model_round": progress.summary["model_round"]}
    run.show(progress.pictures)
    return run


def _present_run(workspace: Workspace) -> Run:
    with workspace.lock("report"):
        return project_run(workspace, progress_of(workspace))


def publish_rounds(
    workspace: Workspace, wait: bool = True, progress: Progress | None = None
) -> delivery.Delivery | None:
    """Starts to bring the project's run up to date, and returns the delivery if there is one.

    Args:
        workspace: The project.
        wait: Whether an offline run must be written on return. A server is never waited for.
        progress: The project's, if the caller has it at hand.
    """
    if workspace.settings.wandb.mode == "disabled" or not workspace.store.rounds.all():
        return None
    run = project_run(workspace, progress) if progress else _present_run(workspace)
    return delivery.publish(workspace.folder / FOLDER, run, wait)


def publish_change(workspace: Workspace) -> None:
    """Updates the project's run after its labels changed. A failure is only logged."""
    try:
        publish_rounds(workspace)
    except (UserError, OSError) as error:
        warn(f"W&B was not updated ({error}).")


def sync_project(workspace: Workspace) -> dict[str, Any]:
    """Uploads the project's run as it stands now, and the runs of its experiments."""
    first = None
    if workspace.store.rounds.all():
        first = delivery.save(workspace.folder / FOLDER, _present_run(workspace))
    return sync_folder(workspace.folder, workspace.settings.wandb, first)


def sync_folder(folder: Path, where: WandbSettings, first: Path | None = None) -> dict[str, Any]:
    """Uploads what W&B lacks of the runs of a project or a study. Returns how many there are.

    If `where` names an entity or a project, the runs that are still waiting go there.
    """
    runs = runs_in_outbox(folder / FOLDER)
    if not runs:
        raise UserError(f"{folder} holds no W&B runs. Name a project or a study's --out folder.")
    default = WandbSettings()
    if (where.entity, where.project) != (default.entity, default.project):
        delivery.readdress(folder / FOLDER, where.entity, where.project)
    if cause := delivery.upload(folder / FOLDER, first):
        raise UserError(
            f"W&B was not updated ({cause}).\n"
            "Nothing is lost. Check `wandb login` and wandb.entity, and run this again."
        )
    return {"runs": len(runs)}
