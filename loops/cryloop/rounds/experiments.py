"""Rounds as experiments: their names, what they ran, and their settings to run again."""

import re
from pathlib import Path

from cryloop.rounds.outputs import fits_the_classes
from cryloop.workspace.core import Workspace
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.own_code import as_named
from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.store.results import RoundRecord
from cryloop_platform.system.own_code import without_folder

MAX_NAME = 60  # characters
_NAME = re.compile(r"\w[\w.+=-]*( [\w.+=-]+)*")
_NUMBER = re.compile(r"-?[0-9]+")
# The settings that decide a model. The others describe the project, or what a round asks about.
_OF_A_MODEL = ("seed", "encoder", "model", "training", "pseudo")
_OF_ITS_COHORT = ("ranges", "balance")


def model_name(record: RoundRecord) -> str:
    """Returns what a round trained: "head", "svm", "forest", "frames" or a network's name."""
    settings = record["settings"]
    if settings["level"] == "region":
        return "frames"
    model = settings["model"]
    return without_folder(model["network"]) if model["kind"] == "network" else model["kind"]


def method_name(record: RoundRecord) -> str:
    """Returns a round's method of self-training, which is "none" if it ran no generation."""
    return "none" if len(record["generations"]) == 1 else record["settings"]["pseudo"]["method"]


def title(record: RoundRecord) -> str:
    """Returns "round 3", with the round's name after it if it has one."""
    return f"round {record['round']}" + (f" ({record['name']})" if "name" in record else "")


def check_name(workspace: Workspace, name: str) -> None:
    """Refuses a name that could not be typed to find its round again."""
    if len(name) > MAX_NAME or not _NAME.fullmatch(name) or _NUMBER.fullmatch(name):
        raise UserError(
            f"A name has up to {MAX_NAME} letters, digits, spaces and . _ + = -, "
            "starts with a letter or digit, and is no whole number. Try --name cnn-2."
        )
    for record in workspace.store.rounds.all():
        if record.get("name") == name and not _why_unusable(workspace, record):
            raise UserError(f"{name!r} already names round {record['round']}. Choose another.")


def find_round(workspace: Workspace, reference: str | int) -> RoundRecord:
    """Returns the round with this number, or the latest with this name."""
    rounds = workspace.store.rounds.all()
    text = str(reference).strip()
    for record in reversed(rounds):
        if text in (record.get("name"), str(record["round"])):
            return record
    if _NUMBER.fullmatch(text):
        raise UserError(f"There is no round {text}. `cryloop rounds` lists the {len(rounds)} made.")
    raise unknown("round", text, [record["name"] for record in rounds if "name" in record])


def chosen_round(workspace: Workspace, reference: str | int | None) -> RoundRecord:
    """Returns the round with this number or name, or for None the latest that made a model."""
    if reference is not None:
        return find_round(workspace, reference)
    with_model = [record for record in workspace.store.rounds.all() if record["has_model"]]
    if not with_model:
        raise UserError(
            "The project has no trained model. `cryloop train` makes one from the labels so far."
        )
    return with_model[-1]


def _why_unusable(workspace: Workspace, record: RoundRecord) -> str | None:
    folder = workspace.round_folder(record)
    if not record["has_model"]:
        return "was never made, for lack of labels"
    if record.get("heard_forgotten"):
        return "heard an infant who has since been forgotten"
    if record.get("is_tainted"):
        return "was made when an infant or a sound was in both splits"
    if not folder.is_dir():
        return "is no longer kept"
    if not fits_the_classes(workspace, folder):
        return "knows a class that has since been removed"
    return None


def model_folder(workspace: Workspace, record: RoundRecord, generation: int | None = None) -> Path:
    """Returns the folder of a round's model, or of one generation's. Refuses one unfit for use."""
    again = f"Run `cryloop train` first; `--like {record['round']}` uses that round's settings."
    if reason := _why_unusable(workspace, record):
        raise UserError(f"The model of {title(record)} {reason}. {again}")
    folder = workspace.round_folder(record)
    last = len(record["generations"]) - 1
    if generation is None or generation == last:
        return folder
    if generation > last:
        raise UserError(f"The generations of {title(record)} are 0 to {last}.")
    if not generation_folder(folder, generation).is_dir():
        raise UserError(f"Only the last generation of {title(record)} was kept. {again}")
    return generation_folder(folder, generation)


def generation_folder(round_folder: Path, generation: int) -> Path:
    """Returns where `train` keeps a generation before the last."""
    return round_folder / f"generation-{generation}"


def settings_like(project: Settings, record: RoundRecord) -> Settings:
    """Returns the project's settings, with all that decided a round's model as it was then."""
    saved = load_settings(**{key: record["settings"][key] for key in (*_OF_A_MODEL, "cohort")})
    saved = as_named(saved, project)
    cohort = project.cohort.model_copy(
        update={key: getattr(saved.cohort, key) for key in _OF_ITS_COHORT}
    )
    return project.model_copy(
        update={"cohort": cohort, **{key: getattr(saved, key) for key in _OF_A_MODEL}}
    )
