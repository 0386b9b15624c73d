"""`export model`: writes a round's model as a folder that needs no project and names no infant."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models import serialization
from cryloop.models.protocol import probabilities
from cryloop.report.experiment_runs import publish_model
from cryloop.report.summary import summary_of
from cryloop.rounds.experiments import chosen_round, model_folder
from cryloop.rounds.history import learnt_corrected_labels, rescore
from cryloop.serving import abstention
from cryloop.serving.gate import GATE_FILE
from cryloop.serving.gate_fitting import gate_effect, gate_for
from cryloop.serving.model_card import model_card
from cryloop.serving.predictor import DEFAULT_THRESHOLD
from cryloop.serving.threshold import choose_threshold, held_out_detection
from cryloop.workspace.core import Workspace
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.embedding.brought import brought_width, is_brought
from cryloop_platform.embedding.cached import is_users_own
from cryloop_platform.embedding.encoders import load_config, save_encoder
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.system.files import atomic_write
from cryloop_platform.system.own_code import without_folder
from cryloop_platform.system.progress import warn

_PROFILES = 1000  # training clips that define what sounds familiar
_ONNX_EXAMPLES = 8  # clips on which an ONNX graph is checked against the model
# All that an export can hold. A folder with anything else in it is never replaced.
_EXPORTED = {
    "model.json",
    "weights.safetensors",
    "familiar.safetensors",
    GATE_FILE,
    "model.onnx",
    "pretrained",
    "README.md",
}


def export_model(
    workspace: Workspace,
    out: Path,
    onnx: bool,
    false_alarms_per_hour: float | None,
    target: str | None,
    reference: str | int | None = None,
) -> dict[str, Any]:
    """Writes a round's model, its gate, its threshold and its model card to a folder.

    Args:
        workspace: The project.
        out: A new folder, or an earlier export, which is replaced.
        onnx: Whether to add an ONNX graph, which only spectrogram networks allow.
        false_alarms_per_hour: The rate to choose the threshold for. With None, it is one half.
        target: The class to detect. Default: "cry", if there is such a class.
        reference: The round's number or name. Default: the latest that made a model.

    Returns:
        The folder, the round's number, and three results on test infants: the classifier's
        `score`, what the `gate` changes, and the `detection` by both together.
    """
    record = chosen_round(workspace, reference)
    folder = model_folder(workspace, record)
    held = {path.name for path in out.iterdir()} if out.is_dir() else set()
    if out.is_file() or (held and not {"familiar.safetensors"} <= held <= _EXPORTED):
        raise UserError(f"{out} holds more than a cryloop model. Name a new folder.")
    description = serialization.read_description(folder)
    settings = serialization.settings_of(folder, workspace.settings)
    model = serialization.load_model(folder, workspace.settings)
    classes = workspace.classes[: len(description["classes"])]  # under their present names
    settled = workspace.settled()
    labelled = workspace.labelled(settled)
    summary = summary_of(workspace, settled, labelled)
    training = labelled[~labelled.corpus.is_test]
    test = labelled[labelled.corpus.is_test & (labelled.y >= 0) & (labelled.y < len(classes))]
    if is_outdated := learnt_corrected_labels(workspace, record, training):
        warn(
            f"Round {record['round']} learnt from labels that have been changed or withdrawn "
            f"since. `cryloop train --like {record['round']}` trains it on the present ones."
        )
    counts = {
        "labels": record["labels"],
        "labels_by_class": record["labels_by_class"],
        "training_infants": record["training_infants"],
        "training_labels": summary["training_labels"],
        "test_labels": summary["test_labels"],
        "is_outdated": is_outdated,
        "versions": record["versions"],
    }
    description |= {
        "classes": classes,
        "data": counts,
        "score": rescore(workspace, record, labelled[labelled.corpus.is_test]),
        "note": workspace.store.facts.note,
    }
    if settings.model.kind == "head" and is_brought(settings.encoder.name):
        description["vector_width"] = brought_width(training.corpus, settings.encoder.name)
    detection = _detector(
        training[training.y < len(classes)], classes, settings, target, false_alarms_per_hour
    )
    gate = gate_for(model, training, classes, workspace.settings)
    description |= {"gate": None, "detection": detection}
    if gate or detection:
        proba = probabilities(model, test.corpus) if len(test) else np.zeros((0, len(classes)))
    if gate:
        alone, proba = proba, gate.applied(proba, test.corpus)
        description["gate"] = gate_effect(gate, test, alone, proba, classes)
    if detection:
        class_id = classes.index(detection["target"])
        threshold = detection["threshold"]
        detection["on_test_infants"] = held_out_detection(test, proba, class_id, threshold)
    with atomic_write(out.absolute()) as partial:
        partial.mkdir()
        shutil.copyfile(folder / "weights.safetensors", partial / "weights.safetensors")
        _carry_pretrained(settings, description["settings"], partial / "pretrained")
        serialization.write_arrays(partial / "familiar.safetensors", familiar_sound(training))
        if gate:
            serialization.write_arrays(partial / GATE_FILE, gate._asdict())
        if onnx:
            from cryloop.serving.onnx_export import write_onnx

            description["onnx_error"] = write_onnx(
                model, training.corpus[:_ONNX_EXAMPLES], partial / "model.onnx"
            )
        serialization.write_description(partial, description)
        (partial / "README.md").write_text(model_card(description, settings), "utf-8")
    workspace.note_export(out)
    publish_model(workspace, record, settings, out.absolute(), description["score"])
    return {
        "out": str(out),
        "round": record["round"],
        "score": description["score"],
        "gate": description["gate"],
        "detection": detection,
    }


def _detector(
    training: Labelled,
    classes: list[str],
    settings: Settings,
    target: str | None,
    rate: float | None,
) -> dict[str, Any] | None:
    """Returns the class and the threshold for detecting `target`, or None for no detector.

    With no `target`, a model of the clip level detects "cry" if it has that class.
    """
    names = [normalize_key(name) for name in classes]
    wanted = target or "cry"
    is_asked_for = target or rate is not None
    if not level_of(settings).labels_clips:
        if is_asked_for:
            raise UserError("Only a model of the clip level can be a detector.")
        return None
    if normalize_key(wanted) not in names:
        if is_asked_for:
            raise unknown("class for --target", wanted, classes)
        return None
    class_id = names.index(normalize_key(wanted))
    if rate is None:
        chosen = {"threshold": DEFAULT_THRESHOLD}
    else:
        chosen = choose_threshold(training, len(classes), settings, class_id, rate)
    return {"target": classes[class_id], **chosen}


def _carry_pretrained(settings: Settings, written: dict[str, Any], folder: Path) -> None:
    """Copies what the model needs of its checkpoint, and strips paths from `written`.

    The head needs its encoder's weights. A network has its own, and needs only the architecture.
    The user's own code stays out: it may hold paths or secrets, and nobody should run it unread.
    """
    checkpoint = settings.model.checkpoint
    if settings.model.kind == "head" or level_of(settings).marks_regions:
        if not is_users_own(settings.encoder.name):
            save_encoder(settings.encoder.name, max(settings.encoder.layers), folder)
    elif checkpoint and settings.model.network == "ssl":
        load_config(checkpoint).save_pretrained(folder)
    elif checkpoint and Path(checkpoint).is_dir():
        folder.mkdir()
        shutil.copyfile(Path(checkpoint, "config.json"), folder / "config.json")
    for section, name in (("encoder", "name"), ("model", "checkpoint"), ("model", "network")):
        if place := written[section][name]:  # no path of this machine goes out
            is_folder = Path(place).is_dir()
            written[section][name] = Path(place).name if is_folder else without_folder(place)


def familiar_sound(training: Labelled) -> dict[str, np.ndarray]:
    corpus = training.corpus[:_PROFILES]
    profiles = {row: abstention.profile(wave) for row, wave in corpus.waves()}
    return abstention.reference(
        np.array([profiles[row] for row in range(len(corpus))]), corpus.infants
    )
