"""Gold labels, on which a lead checks the team."""

from collections import defaultdict

from cryloop.workspace.core import Workspace
from cryloop_platform.data.levels import level_of
from cryloop_platform.data.windowing import LONGEST_CLIP
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.pipeline import replace_source
from cryloop_platform.ingest.reconcile import Reconciler
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import Columns
from cryloop_platform.io.tables.frames import Table
from cryloop_platform.store.labels import Statement, Topic
from cryloop_platform.store.records import Subject
from cryloop_platform.system.files import file_hash


def name_gold(workspace: Workspace, manifest: Table, columns: Columns | None = None) -> int:
    """Makes a manifest's labels gold, and returns how many there are.

    They count as certain, and every annotator is checked on them unawares.
    """
    if not level_of(workspace.settings).labels_clips:
        raise UserError("Gold tasks are for projects of the clip level.")
    store = workspace.store
    label_map = LabelMap(workspace.store, workspace.settings.cohort)
    gold: dict[Topic, list[Statement]] = defaultdict(list)
    for row in read_source(manifest, infant_from="file", columns=columns)[0]:
        if not row.path.is_file() or not (found := store.recordings.find(file_hash(row.path))):
            raise UserError(f"{row.where}: {row.path} is not in the project. Ingest it first.")
        infant, content, samples = found.infant, found.hash, found.samples
        start, stop = 0, samples
        if row.span_s:
            start, stop = round(row.span_s[0] * RATE), min(round(row.span_s[1] * RATE), samples)
        if store.infants.get(infant).split == "test":
            raise UserError(
                f"{row.where}: this is a test infant, "
                "whose clips are drawn by lot and never chosen."
            )
        class_id = label_map.class_of(row.label, row.where)
        if class_id is None or not 0 < stop - start <= LONGEST_CLIP:
            raise UserError(f"{row.where}: a gold task needs a label, and a span of 30 s at most.")
        subject = Subject(infant, content, start, stop)
        gold[content].append(Statement(subject, class_id=class_id))
    reconciler = Reconciler(store, workspace.settings.clips, Ingested())
    replace_source(reconciler, "gold", manifest.resolve(), gold)
    return sum(map(len, gold.values()))
