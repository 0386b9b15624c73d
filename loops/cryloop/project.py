"""The commands that work on a project, as methods. Each returns what `--json` prints."""

# Imports stand inside the methods, so that a command loads only what it uses.
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from cryloop.workspace.core import CONFIG, Workspace
from cryloop.workspace.encoders import ADAPT_STEPS
from cryloop_labeling.annotator import Annotator
from cryloop_platform.config.loading import load_settings
from cryloop_platform.errors import UserError
from cryloop_platform.store.results import RoundRecord
from cryloop_platform.system.files import private_folder

if TYPE_CHECKING:
    from cryloop.auditing.run import Audit
    from cryloop.measures.run import Measurement
    from cryloop.report.status import Status
    from cryloop.rounds.adapt import Adapted
    from cryloop.rounds.comparison import Comparison
    from cryloop.rounds.similar import Similar
    from cryloop_labeling.quality import TeamReport

Result = dict[str, Any]
Place = str | Path


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


class Project(Workspace):
    """`Project(folder)` opens a project, and `Project.init(folder, classes)` makes one."""

    @classmethod
    def init(
        cls,
        folder: Place,
        classes: Sequence[str] | None = None,
        level: str | None = None,
        preset: Place | None = None,
        overrides: Iterable[str] = (),
    ) -> Self:
        """Makes a project, and writes its settings to cryloop.yaml.

        Args:
            folder: A new or empty folder.
            classes: The names of the classes.
            level: "clip", "infant" or "region". It cannot be changed later.
            preset: The name or the file of a preset.
            overrides: Settings, each as key=value.
        """
        names = classes.split(",") if isinstance(classes, str) else classes
        return cls.create(
            folder, load_settings(None, preset, overrides, classes=names, level=level)
        )

    @staticmethod
    def exists(folder: Place) -> bool:
        """Returns whether the folder holds a project."""
        return (Path(folder) / CONFIG).exists()

    def ingest(
        self,
        source: Place | None = None,
        *,
        infant_from: str | None = None,
        label_from: str | None = None,
        split: str | None = None,
        infants: Place | None = None,
        annotations: Place | None = None,
        only: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        tiers: Sequence[str] = (),
    ) -> Result:
        """Makes the project agree with a manifest or a folder, and with a table of infants.

        The arguments are the command's options. `columns` gives a table's own headers, as in
        {"infant": "Code"}, and `tiers` names those to take from annotation files.
        """
        from cryloop.workspace.ingest import Source, ingest

        result = ingest(
            self,
            Source(
                _path(source),
                infant_from,
                label_from,
                split,
                _path(infants),
                _path(annotations),
                only,
                columns=dict(columns or {}),
                tiers=[tiers] if isinstance(tiers, str) else tiers,
            ),
        )
        self._publish_change()
        return result

    def _publish_change(self) -> None:
        """Brings W&B's summary up to date, without loading the charts where there is none."""
        if self.settings.wandb.mode != "disabled" and self.store.rounds.all():
            from cryloop.report.publish import publish_change

            publish_change(self)

    def infants(self) -> Result:
        """Returns every infant with its split and files, and the sounds that two of them share."""
        from cryloop.workspace.infants import list_infants

        return list_infants(self)

    def merge_infants(self, infant: str, into: str) -> Result:
        """Says that `infant` is the infant `into`, who trains from now on if either did."""
        from cryloop.workspace.infants import merge

        result = merge(self, infant, into)
        self._publish_change()
        return result

    def rename_infant(self, infant: str, new_id: str) -> Result:
        """Gives an infant another id. Sources that use the old one still find it."""
        from cryloop.workspace.infants import rename

        return rename(self, infant, new_id)

    def embed(self, ray: str | None = None) -> Result:
        """Embeds the clips that are not cached yet, on the Ray cluster at `ray` if given."""
        from cryloop.workspace.embed import embed

        return embed(self, ray)

    def adapt(self, steps: int = ADAPT_STEPS) -> "Adapted":
        """Trains the encoder on the training infants' audio, for `steps` batches of 16 clips.

        The project uses the result only if its training labels prefer it.
        """
        from cryloop.rounds.adapt import adapt

        return adapt(self, steps)

    def round(self, annotator: Annotator | None = None) -> RoundRecord | None:
        """Runs one round, through Label Studio unless another annotator is given.

        Returns its record, or None if nothing is new since the last.
        """
        from cryloop.report.publish import publish_rounds
        from cryloop.rounds.runner import run_round
        from cryloop_labeling.studio.connect import open_studio

        if annotator:
            record = run_round(self, annotator)
        else:
            with open_studio(self.folder, self.store, self.settings) as (studio, _):
                record = run_round(self, studio)
        publish_rounds(self)
        return record

    def train(
        self, self_train: int | None = None, name: str | None = None, like: str | int | None = None
    ) -> RoundRecord:
        """Fits on the labels, lets students follow, and returns the round's record.

        Args:
            self_train: How many generations follow the first. Default: 1, or as many as in `like`.
            name: Stands for the round's number in other commands, and names its W&B run.
            like: The number or name of a round whose settings to use in place of the project's.
                This object's preset and overrides are laid over them.
        """
        from cryloop.report.experiment_runs import add_training, training_run
        from cryloop.report.publish import publish_rounds
        from cryloop.rounds.experiments import find_round, settings_like
        from cryloop.rounds.runner import train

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
        return record

    def rounds(self) -> Result:
        """Returns each round's name, model and method, with its score on today's test labels."""
        from cryloop.rounds.comparison import list_rounds

        return {"rounds": list_rounds(self)}

    def compare(self, first: str | int, second: str | int) -> "Comparison":
        """Returns by how much one round's model beats another's, with a paired interval.

        Each is a round's number or name. "cnn:0" is the round cnn before self-training.
        """
        from cryloop.rounds.comparison import compare

        return compare(self, first, second)

    def sync(self) -> Result:
        """Uploads to W&B what it lacks of the project's runs, and waits for that."""
        from cryloop.report.publish import sync_project

        return sync_project(self)

    def run(
        self,
        source: Place | None = None,
        *,
        infant_from: str | None = None,
        label_from: str | None = None,
        columns: Mapping[str, str] | None = None,
        tiers: Sequence[str] = (),
        share: str | None = None,
        on_ready: Callable[[Result], None] | None = None,
        stop: threading.Event | None = None,
    ) -> None:
        """Runs the live loop until `stop` is set, ingesting `source` meanwhile.

        `on_ready` is given the addresses of Label Studio once there is a queue.
        """
        from cryloop.live.loop import run
        from cryloop.workspace.ingest import Source

        watched = Source(
            _path(source), infant_from, label_from, columns=dict(columns or {}), tiers=tiers
        )
        run(self, watched if source else None, share, on_ready, stop)

    def status(self, target: float | None = None) -> "Status":
        """Returns the counts, the latest model's score, and what to do next.

        With a `target` balanced accuracy, `outlook` forecasts the labels that it would take.
        """
        from cryloop.report.status import status

        return status(self, target)

    def report(self, out: Place | None = None, simulation: Place | None = None) -> Result:
        """Writes the HTML report, with the curves in the folder `simulation` if one is given."""
        from cryloop.report.html import project_report

        return project_report(self, Path(out or self.folder / "report.html"), _path(simulation))

    def similar(self, example: Place, n: int = 10, queue: bool = False) -> "Similar":
        """Returns the `n` clips most like the file `example`. With `queue`, they become tasks."""
        from cryloop.rounds.similar import similar

        return similar(self, Path(example), n, queue)

    def segment(self, out: Place, source: Place | None = None, format: str = "csv") -> Result:
        """Writes the cry units of `source`, or of the project's recordings, to `out`."""
        from cryloop.serving.segment import segment

        return segment(_path(source), Path(out), format, workspace=self)

    def audit(self, out: Place | None = None, queue: bool = False, count: int = 20) -> "Audit":
        """Returns the training labels that look wrong, and the recordings with bad sound.

        Args:
            out: A CSV file for the suspects. The recordings go beside it.
            queue: Whether to ask annotators about the worst suspects, blind.
            count: How many suspects `queue` keeps waiting for an answer.
        """
        from cryloop.auditing.run import audit

        preset, overrides = self._layers
        return audit(
            out=out,
            queue=queue,
            count=count,
            project=self.folder,
            preset=preset,
            overrides=overrides,
        )

    def measure(self, out: Place | None = None, **options: Any) -> "Measurement":
        """Returns the acoustic measures of the project's clips, or of its marked regions.

        Args:
            out: A CSV file to write.
            options: Those of `cryloop.measure`, such as by="infant" and units=True.
        """
        from cryloop.measures.run import measure

        preset, overrides = self._layers
        return measure(out=out, project=self.folder, preset=preset, overrides=overrides, **options)

    def team(self) -> "TeamReport":
        """Returns each annotator's quality, and how well they agree."""
        from cryloop_labeling.consensus import settle
        from cryloop_labeling.quality import team_report

        return team_report(self.store, settle(self.store))

    def export_labels(self, out: Place, format: str = "csv", only: Sequence[str] = ()) -> Result:
        """Writes the labels to `out`: of all classes, or of those in `only`."""
        from cryloop.workspace.export_labels import export_labels

        return export_labels(self, Path(out), format, only)

    def export_model(
        self,
        out: Place,
        onnx: bool = False,
        false_alarms_per_hour: float | None = None,
        target: str | None = None,
        round: str | int | None = None,
    ) -> Result:
        """Writes a model to the folder `out`, where it works without the project.

        It is the latest, or that of the `round` with this number or name.
        With `false_alarms_per_hour`, it gets the threshold that detects `target` at that rate.
        """
        from cryloop.serving.export import export_model

        return export_model(self, Path(out), onnx, false_alarms_per_hour, target, round)

    def backup(self, out: Place | None = None) -> Result:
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
    def restore(cls, backup: Place, folder: Place) -> Self:
        """Makes a project in `folder` from a backup, and opens it."""
        from cryloop.workspace.backups import restore

        restore(Path(backup), Path(folder))
        return cls(folder)

    def forget(self, infant: str) -> Result:
        """Erases the named infant from the project, and returns what that touched."""
        from cryloop.workspace.forget import forget

        result = forget(self, infant)
        self._publish_change()
        return result
