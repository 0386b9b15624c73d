"""The W&B runs of `train`, `evaluate`, `simulate`, `tune` and `export model`, one for each call."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cryloop.report import shareable
from cryloop.workspace.core import Workspace, project_in
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.store.results import RoundRecord, Score
from cryloop_platform.system.files import file_stamp
from cryloop_platform.tracking.experiment import experiment
from cryloop_platform.tracking.run import FOLDER, Artifact, Run


def _new_run(job_type: str, settings: Settings, workspace: Workspace | None) -> Run:
    key = f"{job_type}-{secrets.token_hex(4)}"
    return Run(
        key=key,
        name=key,
        job_type=job_type,
        group=workspace.store.facts.id if workspace else None,
        mode=settings.wandb.mode,
        entity=settings.wandb.entity,
        project=settings.wandb.project,
        config=shareable.model_config(settings),
    )


@contextmanager
def training_run(workspace: Workspace, name: str | None, self_train: int) -> Iterator[Run]:
    """Yields the run of the training inside the block.

    A model with no epochs is only a row of the project's run, unless an artifact is wanted.
    """
    settings = workspace.settings
    run = _new_run("train", settings, workspace)
    run.name = name or run.name
    run.config["self_train"] = self_train
    run.axes = dict.fromkeys(("test/*", "taught/*", "students/*"), "generation")
    if "data" in settings.wandb.artifacts:
        run.artifacts.append(shareable.data_fingerprint(workspace.labelled(), workspace.classes))
    has_epochs = settings.model.kind == "network" or level_of(settings).marks_regions
    if not has_epochs and not run.artifacts:
        run.mode = "disabled"
    with experiment(workspace.folder / FOLDER, run, is_live=has_epochs):
        yield run


def add_training(run: Run, record: RoundRecord) -> None:
    """Adds a row for each generation."""
    for number, generation in enumerate(record["generations"]):
        run.add(shareable.generation_row(number, generation))
    run.summary = {"round": record["round"], "labels": record["labels"]}


@contextmanager
def study_run(
    job_type: str,
    out: Path,
    project: str | Path | None,
    presets: Mapping[str, Settings],
    data: tuple[Labelled, Sequence[str]],
    **options: object,
) -> Iterator[Run]:
    """Yields the run of the study inside the block.

    Args:
        job_type: The command.
        out: The study's folder, which keeps the run.
        project: The folder of a project, whose group the run joins if there is one.
        presets: The settings that are studied, by name. The first say where the run goes.
        data: The clips with their labels, and the names of the classes.
        options: The command's own, for the run's config. None may be free text.
    """
    settings = next(iter(presets.values()))
    run = _new_run(job_type, settings, project_in(project))
    run.config |= {"classes": list(data[1]), **options}
    if len(presets) > 1:
        run.config = {key: run.config[key] for key in ("level", "classes", *options)}
        run.config["presets"] = {name: shareable.model_config(one) for name, one in presets.items()}
    if "data" in settings.wandb.artifacts:
        run.artifacts.append(shareable.data_fingerprint(*data))
    has_epochs = any(one.model.kind == "network" for one in presets.values())
    with experiment(out / FOLDER, run, is_live=has_epochs):
        yield run


def add_evaluation(run: Run, result: Mapping[str, Any], pictures: Mapping[str, bytes]) -> None:
    """Adds one row with every preset's scores. Subgroups stay out, as they may name a site."""
    row = {"folds": result["folds"], "repeats": result["repeats"]}
    for preset, by_protocol in result["presets"].items():
        for protocol, score in by_protocol.items():
            suffix = "_inflated" if score["inflated"] else ""
            row |= shareable.score_row(f"{preset}/{protocol}{suffix}", score)
    for comparison in result["comparisons"]:
        low, high = comparison["interval"]
        name = f"{comparison['preset']}/difference"
        row |= {name: comparison["difference"], f"{name}_low": low, f"{name}_high": high}
    run.add(row)
    run.show(pictures)


def add_simulation(run: Run, summary: Mapping[str, Any], pictures: Mapping[str, bytes]) -> None:
    """Adds each arm's mean curve."""
    # A plug-in's name may be a path.
    arms = {f"{arm['strategy'].rpartition(':')[2]}/{arm['pseudo']}": arm for arm in summary["arms"]}
    run.axes = dict.fromkeys(arms, "labels")
    for step, labels in enumerate(summary["labels"]):
        run.add({"labels": labels} | {name: arm["mean"][step] for name, arm in arms.items()})
    run.summary = {f"saving/{name}": arm["saving"] for name, arm in arms.items()}
    run.show(pictures)


def add_tuning(
    run: Run, trials: Sequence[tuple[Settings, float | None]], best: Settings, score: Score
) -> None:
    """Adds a row for each trial, with its settings and score, and the winner's final score."""
    run.axes = {"search/*": "trial"}
    for number, (settings, reached) in enumerate(trials, 1):
        run.add({"trial": number, "search/score": reached, **_searched(settings, "search")})
    run.summary = _searched(best, "best") | shareable.score_row("test", score)


def _searched(settings: Settings, prefix: str) -> dict[str, Any]:
    """Returns the values of the searched settings, where those may be shared."""
    config = shareable.model_config(settings)
    values = {}
    for key in settings.search:
        section, _, name = key.partition(".")
        value = config.get(section, {}).get(name) if name else config.get(section)
        values[f"{prefix}/{key}"] = value
    return values


def publish_model(
    workspace: Workspace, record: RoundRecord, settings: Settings, folder: Path, score: Score | None
) -> None:
    """Logs an exported model, which has these settings, if the user has asked for that."""
    if "model" not in workspace.settings.wandb.artifacts:
        return
    run = _new_run("export", workspace.settings, workspace)
    run.config = shareable.model_config(settings) | shareable.project_config(workspace.settings)
    facts = {"round": record["round"], "name": record.get("name"), "labels": record["labels"]}
    name = f"model-{workspace.store.facts.id}"
    run.artifacts = [
        Artifact(
            name=name, type="model", metadata=facts, folder=str(folder), stamp=file_stamp(folder)
        )
    ]
    with experiment(workspace.folder / FOLDER, run):
        run.add(facts | shareable.score_row("test", score))
