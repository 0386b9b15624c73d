"""The commands that work on a project, as methods. Each returns what `--json` prints."""

# Imports stand inside the methods, so that a command loads only what it uses.
import os
import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from cryloop.results import Result, score_columns, with_score_columns
from cryloop.workspace.core import CONFIG, Workspace
from cryloop_labeling.annotator import Annotator
from cryloop_platform.config.defaults import (
    ADAPT_STEPS,
    AUDIT_COUNT,
    PITCH_CEILING_HZ,
    PITCH_FLOOR_HZ,
)
from cryloop_platform.config.loading import load_settings
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables.frames import MemoryTable, as_table
from cryloop_platform.store.results import RoundRecord
from cryloop_platform.system.arguments import (
    Count,
    Manifest,
    Names,
    Overrides,
    Place,
    Within,
    checked,
)
from cryloop_platform.system.files import private_folder

if TYPE_CHECKING:
    import pandas as pd

    from cryloop.explore.server import ExplorePage
    from cryloop.report.status import Status
    from cryloop.rounds.adapt import Adapted


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


class Project(Workspace):
    """`Project(folder)` opens a project, and `Project.init(folder, classes)` makes one."""

    @classmethod
    @checked
    def init(
        cls,
        folder: Place,
        classes: Names | None = None,
        level: str | None = None,
        preset: Place | None = None,
        overrides: Overrides = (),
    ) -> Self:
        """Makes a project, and writes its settings to cryloop.yaml.

        Args:
            folder: A new or empty folder.
            classes: The names of the classes.
            level: "clip", "infant" or "region". It cannot be changed later.
            preset: The name or the file of a preset.
            overrides: Settings, as a dictionary or as key=value texts.
        """
        return cls.create(
            folder, load_settings(None, preset, overrides, classes=classes, level=level)
        )

    @staticmethod
    @checked
    def exists(folder: Place) -> bool:
        """Returns whether the folder holds a project."""
        return (Path(folder) / CONFIG).exists()

    def __repr__(self) -> str:
        try:
            labelled = self.labelled()
            infants, clips = set(labelled.corpus.infants.tolist()), len(labelled)
            contents = (
                f"level={self.settings.level!r}, classes={self.classes}, infants={len(infants)}, "
                f"clips={clips}, labelled_clips={int((labelled.y >= 0).sum())}, "
                f"rounds={len(self.store.rounds.all())}"
            )
        except (sqlite3.Error, UserError):  # as from another thread, where a debugger may ask
            return f"Project({str(self.folder)!r})"
        return f"Project({str(self.folder)!r}, {contents})"

    @checked
    def with_settings(self, overrides: Overrides = (), preset: Place | None = None) -> Self:
        """Returns the same project under further settings, as `--set` and `--preset` give them.

        Nothing is saved. A `preset` takes the place of one that this object was opened with.
        """
        own_preset, own_overrides = self._layers
        return type(self)(self.folder, preset or own_preset, [*own_overrides, *overrides])

    @checked
    def ingest(
        self,
        source: Manifest | None = None,
        *,
        infant_from: str | None = None,
        label_from: str | None = None,
        split: str | None = None,
        infants: Manifest | None = None,
        annotations: Place | None = None,
        only: Names = (),
        columns: Mapping[str, str] | None = None,
        tiers: Sequence[str] = (),
        embeddings: Any = None,
    ) -> dict[str, Any]:
        """Makes the project agree with a manifest or a folder, and with a table of infants.

        A DataFrame corrects the clips that it names, and leaves the rows of earlier ones alone.

        Args:
            source: A manifest, a DataFrame or a folder of audio.
            infant_from: "folder", "file" or a regular expression that tells who was recorded.
            label_from: "folder" or a regular expression that tells a file's label.
            split: "train" or "test", to put all these infants in one split.
            infants: A table or a DataFrame with one row an infant: its diagnosis and other columns.
            annotations: The folder of annotation files, if they are not beside the audio.
            only: The labels of the spans to keep.
            columns: A table's own headers, such as {"infant": "Code"}.
            tiers: The tiers to take from annotation files.
            embeddings: A matrix or a NumPy file with a vector for each row of `source`, which the
                project then uses in place of an encoder's.
        """
        from cryloop.workspace.ingest import Source, ingest

        given = Source(
            as_table(source),
            infant_from,
            label_from,
            split,
            as_table(infants),
            _path(annotations),
            only,
            columns=dict(columns or {}),
            tiers=tiers,
        )
        if embeddings is None:
            result = ingest(self, given)
        else:
            from cryloop.workspace.vectors import ingest_with_vectors

            result = ingest_with_vectors(self, given, embeddings)
        self._publish_change()
        return result

    def _publish_change(self) -> None:
        """Brings W&B's summary up to date, without loading the charts where there is none."""
        if self.settings.wandb.mode != "disabled" and self.store.rounds.all():
            from cryloop.report.publish import publish_change

            publish_change(self)

    @checked
    def clips(self) -> "pd.DataFrame":
        """Returns every clip of the study as a row of a manifest, with its present label."""
        import pandas as pd

        from cryloop.workspace.clip_rows import COLUMNS, clip_rows

        rows = clip_rows(self)
        return pd.DataFrame(rows, columns=None if rows else COLUMNS)

    @checked
    def sources(self) -> Result:
        """Returns the manifests, folders and tables that were ingested and still say anything."""
        from cryloop.workspace.sources import list_sources

        result = list_sources(self)
        return Result(result, sources=result["sources"])

    @checked
    def withdraw_source(self, path: Place) -> dict[str, Any]:
        """Withdraws all that a source says. "DataFrame" stands for all DataFrames."""
        from cryloop.workspace.sources import withdraw_source

        return withdraw_source(self, Path(path))

    @checked
    def infants(self) -> Result:
        """Returns every infant with its split and files, and the sounds that two of them share."""
        from cryloop.workspace.infants import list_infants

        result = list_infants(self)
        return Result(result, infants=result["infants"])

    @checked
    def merge_infants(self, infant: str, into: str) -> dict[str, Any]:
        """Says that `infant` is the infant `into`, who trains from now on if either did."""
        from cryloop.workspace.infants import merge

        result = merge(self, infant, into)
        self._publish_change()
        return result

    @checked
    def rename_infant(self, infant: str, new_id: str) -> dict[str, Any]:
        """Gives an infant another id. Sources that use the old one still find it."""
        from cryloop.workspace.infants import rename

        return rename(self, infant, new_id)

    @checked
    def embed(self, ray: str | None = None) -> dict[str, Any]:
        """Embeds the clips that are not cached yet, on the Ray cluster at `ray` if given."""
        from cryloop.workspace.embed import embed

        return embed(self, ray)

    @checked
    def adapt(self, steps: Annotated[int, Within(1, 1_000_000)] = ADAPT_STEPS) -> "Adapted":
        """Trains the encoder on the training infants' audio, for `steps` batches of 16 clips.

        The project uses the result only if its training labels prefer it.
        """
        from cryloop.rounds.adapt import adapt

        return adapt(self, steps)

    @checked
    def round(self, annotator: "Annotator | None" = None) -> RoundRecord | None:
        """Runs one round, through Label Studio unless another annotator is given.

        Returns its record, or None if nothing is new since the last.
        """
        from cryloop.report.publish import publish_rounds
        from cryloop.rounds.runner import run_round
        from cryloop_labeling.studio.connect import open_studio

        if annotator and not (hasattr(annotator, "pull") and hasattr(annotator, "push")):
            raise UserError("An annotator is an object with the methods `pull` and `push`.")
        if annotator:
            record = run_round(self, annotator)
        else:
            with open_studio(self.folder, self.store, self.settings) as (studio, _):
                record = run_round(self, studio)
        publish_rounds(self)
        return record

    @checked
    def train(
        self,
        self_train: Annotated[int, Within(0, 100)] | None = None,
        name: str | None = None,
        like: str | int | None = None,
        *,
        preset: Place | None = None,
        overrides: Overrides = (),
    ) -> Result:
        """Fits on the labels, lets students follow, and returns the round's record.

        Args:
            self_train: How many generations follow the first. Default: 1, or as many as in `like`.
            name: Stands for the round's number in other commands, and names its W&B run.
            like: The number or name of a round whose settings to use in place of the project's.
                This object's preset and overrides are laid over them.
            preset: The name or the file of a preset, for this round alone.
            overrides: Settings for this round alone, as a dictionary or as key=value texts.

        Returns:
            A `RoundRecord`. Its table has a row for each generation, of which 0 had labels alone.
        """
        from cryloop.report.experiment_runs import add_training, training_run
        from cryloop.report.publish import publish_rounds
        from cryloop.rounds.experiments import find_round, settings_like
        from cryloop.rounds.runner import train

        if preset or overrides:
            return self.with_settings(overrides, preset).train(self_train, name, like)
        project, generations = self, 1
        if like is not None:
            earlier = find_round(self, like)
            project = self.based_on(settings_like(self.settings, earlier))
            if earlier["generations"]:
                generations = len(earlier["generations"]) - 1
        if self_train is not None:
            generations = self_train
        with training_run(project, name, generations) as run:
            record = train(project, generations, name)
            add_training(run, record)
        publish_rounds(self)
        rows = [
            {
                "generation": number,
                "pseudo_labels": sum(generation["pseudo"]["accepted"].values()),
                **score_columns(generation["score"]),
            }
            for number, generation in enumerate(record["generations"])
        ]
        return Result(record, generations=rows)

    @checked
    def predict(
        self,
        source: Manifest | Sequence[Manifest],
        by: str = "clip",
        events: bool = False,
        *,
        round: str | int | None = None,
        infant_from: str | None = None,
        target: str | None = None,
        columns: Mapping[str, str] | None = None,
        embeddings: Any = None,
    ) -> "pd.DataFrame":
        """Classifies audio with a round's model, as `cryloop.predict` does with an exported one.

        The audio is not added to the project.

        Args:
            source: A file, a folder, a manifest or a DataFrame, or several of them.
            by: What a row stands for: "clip", "recording" or "infant".
            events: Whether to return the episodes of the class `target` instead.
            round: The round's number or name. Default: the latest that made a model.
            embeddings: The vectors of `source`, where the project was given its own.

        Returns:
            `path`, `start`, `end`, `label`, `abstained`, and a probability for each class. What
            could not be read is logged as a warning, and listed in `attrs["skipped"]`.
        """
        import pandas as pd

        from cryloop.report.messages import unread
        from cryloop.serving.in_project import RoundPredictor
        from cryloop.serving.predict import EVENT_COLUMNS, run_predictor
        from cryloop_platform.system.progress import warn

        predictor = RoundPredictor(self, round)
        result = run_predictor(
            predictor, source, by, events, infant_from, target, columns, embeddings
        )
        for line in unread(result):
            warn(line)
        table = pd.DataFrame(result["predictions"], columns=EVENT_COLUMNS if events else None)
        table.attrs = {"skipped": result["skipped"], "remarks": result["remarks"]}
        return table

    @checked
    def rounds(self) -> Result:
        """Returns each round's name, model and method, with its score on today's test labels."""
        from cryloop.rounds.comparison import list_rounds

        rounds = list_rounds(self)
        return Result({"rounds": rounds}, rounds=[with_score_columns(one) for one in rounds])

    @checked
    def compare(self, first: str | int, second: str | int) -> Result:
        """Returns by how much one round's model beats another's, with a paired interval.

        Each is a round's number or name. "cnn:0" is the round cnn before self-training.
        """
        from cryloop.rounds.comparison import compare

        result = compare(self, first, second)
        low, high = result["interval"] or (None, None)
        row = {
            "first": str(first),
            "second": str(second),
            "first_score": score_columns(result["first"]["score"])["balanced_accuracy"],
            "second_score": score_columns(result["second"]["score"])["balanced_accuracy"],
            "difference": result["difference"],
            "low": low,
            "high": high,
            "unit": result["unit"],
        }
        return Result(result, comparison=[row])

    @checked
    def sync(self) -> dict[str, Any]:
        """Uploads to W&B what it lacks of the project's runs, and waits for that."""
        from cryloop.report.publish import sync_project

        return sync_project(self)

    @checked
    def run(
        self,
        source: Manifest | None = None,
        *,
        infant_from: str | None = None,
        label_from: str | None = None,
        columns: Mapping[str, str] | None = None,
        tiers: Sequence[str] = (),
        share: str | None = None,
        on_ready: Callable[[dict[str, Any]], None] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        """Runs the live loop until `stop` is set, ingesting `source` meanwhile.

        `on_ready` is given the addresses of Label Studio once there is a queue.
        """
        from cryloop.live.loop import run
        from cryloop.workspace.ingest import Source, ingest

        table = as_table(source)
        watched = Source(table, infant_from, label_from, columns=dict(columns or {}), tiers=tiers)
        if isinstance(
            table, MemoryTable
        ):  # it cannot change meanwhile, so there is nothing to watch
            ingest(self, watched)
        run(self, watched if isinstance(table, Path) else None, share, on_ready, stop)

    @checked
    def status(self, target: float | None = None) -> "Status":
        """Returns the counts, the latest model's score, and what to do next.

        With a `target` balanced accuracy, `outlook` forecasts the labels that it would take.
        """
        from cryloop.report.status import status

        return status(self, target)

    @checked
    def report(self, out: Place | None = None, simulation: Place | None = None) -> dict[str, Any]:
        """Writes the HTML report, with the curves in the folder `simulation` if one is given."""
        from cryloop.report.html import project_report

        return project_report(self, Path(out or self.folder / "report.html"), _path(simulation))

    @checked
    def similar(self, example: Place, n: Count = 10, queue: bool = False) -> Result:
        """Returns the `n` clips most like the file `example`. With `queue`, they become tasks."""
        from cryloop.rounds.similar import similar

        result = similar(self, Path(example), n, queue)
        return Result(result, clips=result["clips"])

    @checked
    def explore(
        self, port: Annotated[int, Within(0, 65535)] = 0, round: str | int | None = None
    ) -> "ExplorePage":
        """Serves the page on which to see and hear the training clips, from a thread.

        Args:
            port: The port on this machine, or 0 for any free one.
            round: The number or name of the round whose model to show. Default: the latest.

        Returns:
            The page. Open its `link` in a browser, and `close` it when you are done.
        """
        from cryloop.explore.server import ExplorePage

        return ExplorePage(self, port, round)

    @checked
    def audit(
        self, out: Place | None = None, *, queue: bool = False, count: Count = AUDIT_COUNT
    ) -> Result:
        """Finds the project's suspect labels and bad recordings, as the function `audit` does."""
        from cryloop.auditing.run import audit

        return audit(None, out, queue=queue, count=count, **self._as_arguments())

    @checked
    def measure(
        self,
        out: Place | None = None,
        *,
        by: str = "clip",
        units: bool = False,
        pitch_floor: float = PITCH_FLOOR_HZ,
        pitch_ceiling: float = PITCH_CEILING_HZ,
    ) -> Result:
        """Measures the project's clips or marked regions, as the function `measure` does."""
        from cryloop.measures.run import measure

        return measure(
            None,
            out,
            by=by,
            units=units,
            pitch_floor=pitch_floor,
            pitch_ceiling=pitch_ceiling,
            **self._as_arguments(),
        )

    def _as_arguments(self) -> dict[str, Any]:
        """Returns the arguments with which a function opens this project, under its settings."""
        preset, overrides = self._layers
        return {"project": self.folder, "preset": preset, "overrides": overrides}

    @checked
    def segment(
        self,
        out: Place,
        source: Manifest | None = None,
        format: str = "csv",
        model: Place | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Result:
        """Writes the cry units of `source`, or of the project's recordings, to `out`."""
        from cryloop.serving.segment import segment

        return segment(as_table(source), Path(out), format, _path(model), self, columns)

    @checked
    def team(self) -> Result:
        """Returns each annotator's quality, and how well they agree."""
        from cryloop_labeling.consensus import settle
        from cryloop_labeling.quality import team_report

        report = team_report(self.store, settle(self.store))
        return Result(report, annotators=report["annotators"])

    @checked
    def invite(self, email: str | None = None, new: bool = False) -> dict[str, Any]:
        """Returns the link with which an annotator signs up, or with which `email` comes back.

        With `new`, all earlier links are void.
        """
        from cryloop_labeling.studio.connect import open_studio

        with open_studio(self.folder, self.store, self.settings) as (studio, _):
            if new:
                studio.client.void_invitations()
            return {"invitation": studio.client.invitation(email)}

    @checked
    def remove_annotator(self, email: str) -> dict[str, Any]:
        """Ends an annotator's access. Their answers stay."""
        from cryloop.workspace.members import remove_member

        return {"removed": remove_member(self, email)}

    @checked
    def set_aside(self, email: str) -> dict[str, Any]:
        """Stops counting an annotator's answers, so that others are asked."""
        from cryloop.workspace.members import set_aside

        set_aside(self, email)
        return {"set_aside": email}

    @checked
    def bring_back(self, email: str) -> dict[str, Any]:
        """Counts an annotator's answers again."""
        from cryloop.workspace.members import set_aside

        set_aside(self, email, aside=False)
        return {"brought_back": email}

    @checked
    def name_adjudicator(self, email: str) -> dict[str, Any]:
        """Names the one whose word is final in the adjudication queue."""
        from cryloop.workspace.members import name_adjudicator

        return {"adjudicator": name_adjudicator(self, email)}

    @checked
    def name_gold(
        self, manifest: Manifest, columns: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        """Names clips whose label is certain, to be mixed into the queue unmarked."""
        from cryloop.workspace.team import name_gold

        return {"gold": name_gold(self, as_table(manifest), columns)}

    @checked
    def add_class(self, name: str) -> dict[str, Any]:
        """Adds a class."""
        from cryloop.workspace.classes import add_class

        add_class(self, name)
        return {"classes": self.classes}

    @checked
    def rename_class(self, old: str, new: str) -> dict[str, Any]:
        """Renames a class. No answer is lost."""
        from cryloop.workspace.classes import rename_class

        rename_class(self, old, new)
        return {"classes": self.classes}

    @checked
    def remove_class(self, name: str) -> dict[str, Any]:
        """Removes a class that no file and no answer uses."""
        from cryloop.workspace.classes import remove_class

        remove_class(self, name)
        return {"classes": self.classes}

    @checked
    def export_labels(self, out: Place, format: str = "csv", only: Names = ()) -> dict[str, Any]:
        """Writes the labels to `out`: of all classes, or of those in `only`."""
        from cryloop.workspace.export_labels import export_labels

        return export_labels(self, Path(out), format, only)

    @checked
    def export_model(
        self,
        out: Place,
        onnx: bool = False,
        false_alarms_per_hour: Annotated[float, Within(0)] | None = None,
        target: str | None = None,
        round: str | int | None = None,
    ) -> dict[str, Any]:
        """Writes a model to the folder `out`, where it works without the project.

        It is the latest, or that of the `round` with this number or name.
        With `false_alarms_per_hour`, it gets the threshold that detects `target` at that rate.
        """
        from cryloop.serving.export import export_model

        return export_model(self, Path(out), onnx, false_alarms_per_hour, target, round)

    @checked
    def export_predictions(
        self, out: Place | None = None, round: str | int | None = None
    ) -> Result:
        """Returns each clip's guess and confidence, and whether it was pseudo-labelled.

        Args:
            out: A CSV file to write them to as well.
            round: The number or name of the round whose model guesses. Default: the latest.
        """
        from cryloop.serving.export_predictions import export_predictions

        result = export_predictions(self, _path(out), round)
        return Result(result, predictions=result["predictions"])

    @checked
    def export_dataset(self, out: Place) -> dict[str, Any]:
        """Writes the labelled clips and their audio, and returns their counts and content hash.

        Args:
            out: A new folder, which Hugging Face's `audiofolder` can then load.
        """
        from cryloop.workspace.export_dataset import export_dataset

        return export_dataset(self, Path(out))

    @checked
    def backup(self, out: Place | None = None) -> dict[str, Any]:
        """Copies all that cannot be rebuilt, and returns where to.

        `out` names a folder if that exists, or if it ends with a slash. Else it names the file.
        """
        from cryloop.workspace.backups import backup

        if isinstance(out, str) and out.endswith(("/", os.sep)):
            if Path(out).is_file():
                raise UserError(f"{Path(out)} is a file. Leave out the slash, or name a folder.")
            private_folder(Path(out))
        return {"backup": str(backup(self, _path(out)))}

    @classmethod
    @checked
    def restore(cls, backup: Place, folder: Place) -> Self:
        """Makes a project in `folder` from a backup, and opens it."""
        from cryloop.workspace.backups import restore

        restore(Path(backup), Path(folder))
        return cls(folder)

    @checked
    def forget(self, infant: str) -> dict[str, Any]:
        """Erases the named infant from the project, and returns what that touched."""
        from cryloop.workspace.forget import forget

        result = forget(self, infant)
        self._publish_change()
        return result
