"""Adding, renaming and removing a project's classes."""

from collections.abc import Mapping
from contextlib import nullcontext

from cryloop.workspace.core import CONFIG, Workspace
from cryloop_labeling.revisions import standing
from cryloop_platform.config.loading import load_settings, write_settings
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store.labels import Statement
from cryloop_platform.store.records import Answer


def add_class(workspace: Workspace, name: str) -> None:
    """Adds a class. It may take another's former name while no task or model can hold that."""
    store = workspace.store
    classes = load_settings(classes=[*workspace.classes, name]).classes  # refuses a bad name
    with store.transaction():
        if (owner := store.classes.ids().get(normalize_key(name))) is not None:
            if store.tasks.keys() or store.rounds.all():
                raise UserError(
                    f"{name!r} is the former name of {classes[owner]!r}, and earlier answers and "
                    "models still mean that class by it. Choose another name."
                )
            store.classes.release(name)
    _rewrite_settings(workspace, classes, {})


def rename_class(workspace: Workspace, old: str, new: str) -> None:
    """Renames a class. Files and answers that use its old name still mean it."""
    (new,) = load_settings(classes=[new]).classes  # refuses a bad name
    workspace.store.classes.rename(old, new)
    _rewrite_settings(workspace, workspace.classes, {normalize_key(old): new})


def remove_class(workspace: Workspace, name: str) -> None:
    """Removes a class that no source and no standing answer uses."""
    store, classes = workspace.store, workspace.classes
    if (class_id := store.classes.ids().get(normalize_key(name))) is None:
        raise unknown("class", name, classes)
    if len(classes) <= level_of(workspace.settings).least_classes:
        raise UserError("The project would have too few classes. Add the right one first.")
    # The classes after it get new ids, which a running loop would not know.
    is_last = class_id == len(classes) - 1
    with nullcontext() if is_last else workspace.lock("run", wait=False), workspace.lock("round"):
        with store.transaction():
            _refuse_if_used(workspace, class_id)
            store.classes.remove(class_id)
        _rewrite_settings(workspace, workspace.classes, {normalize_key(classes[class_id]): None})


def _refuse_if_used(workspace: Workspace, class_id: int) -> None:
    store, name = workspace.store, workspace.classes[class_id]
    for source in store.sources.all():
        if any(_uses(statement, class_id) for statement in store.labels.of_source(source.id)):
            raise UserError(
                f"{source.path} gives the label {name!r}. "
                "Correct that and ingest it again, then remove the class."
            )
    answers = [
        answer for said in standing(store.answers.all()).values() for answer in said.values()
    ]
    if people := sorted({a.editor or a.annotator for a in answers if _uses(a, class_id)}):
        raise UserError(
            f"Answers by {', '.join(people)} say {name!r}, and no answer may be lost. "
            "Have them corrected in Label Studio, then remove the class."
        )


def _uses(said: Statement | Answer, class_id: int) -> bool:
    return class_id in (said.class_id, *(region.class_id for region in said.regions or ()))


def _rewrite_settings(
    workspace: Workspace, classes: list[str], renamed: Mapping[str, str | None]
) -> None:
    """Saves the classes. A description follows its class's new name, or goes where that is None."""
    settings = load_settings(workspace.folder / CONFIG, classes=classes)
    settings.descriptions = {
        new_name: text
        for name, text in settings.descriptions.items()
        if (new_name := renamed.get(normalize_key(name), name))
    }
    write_settings(workspace.folder / CONFIG, settings)
    workspace.reload()
