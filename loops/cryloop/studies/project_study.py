"""A project's clips and present labels, as a study."""

from dataclasses import replace
from typing import Any

import numpy as np

from cryloop.studies.identities import sound_groups, with_linked_infants_as_one
from cryloop.studies.study import Study
from cryloop.workspace.core import Workspace
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.cohort import within_ranges
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import check_cohort

# The settings that take effect as recordings are ingested, and so are fixed for a project's clips.
_SET_AT_INGEST: dict[str, Any] = {
    "clips": {"whole_up_to_s", "window_s", "hop_s"},
    "cohort": {"merge", "exclude"},
    "level": True,
}


def project_study(project: Workspace, settings: Settings, keeps_test_infants: bool) -> Study:
    """Returns a project as a study, whose split is the project's own.

    Args:
        project: The open project.
        settings: The project's, with a preset laid over them.
        keeps_test_infants: False leaves them out, so that folds are drawn of the others.
    """
    _check_settings(project.settings, settings)
    store = project.store
    check_cohort(store, project.settings.cohort)
    corpus = within_ranges(Corpus.from_store(store, project.cache), store, settings.cohort)
    labelled = project.labelled(corpus=corpus)
    if not keeps_test_infants:
        labelled = labelled[~labelled.corpus.is_test]
    as_named, is_test = labelled.corpus.infants, labelled.corpus.is_test
    if len(np.unique(labelled.y[(labelled.y >= 0) & ~is_test])) < 2:
        raise UserError(
            "The project's training infants need labels of two classes. "
            "Add some, or name a manifest: `cryloop evaluate MANIFEST`."
        )
    if is_test.any() and not (labelled.y[is_test] >= 0).any():
        raise UserError(
            "No test infant of the project has a label yet. "
            "--cross-validate scores its training infants."
        )
    corpus = with_linked_infants_as_one(labelled.corpus, store, (), None)
    stated = [
        infant
        for infant in np.unique(as_named[~is_test]).tolist()
        if not store.identity.standing(infant).is_drawn
    ]
    never_test = np.isin(corpus.infants, corpus.infants[np.isin(as_named, stated)])
    if never_test[labelled.y >= 0].all():
        raise UserError(
            "Every labelled infant was put in the training split by a source, "
            "so none is left to test on."
        )
    names = store.infants.names()
    return Study(
        labelled=replace(labelled, corpus=corpus),
        classes=project.classes,
        never_test=never_test,
        metadata=labelled.corpus.metadata(store),
        infant_names=[names[infant] for infant in as_named.tolist()],
        is_project_test=is_test,
        sounds=sound_groups(corpus, store),
    )


def _check_settings(own: Settings, wanted: Settings) -> None:
    if level_of(own).marks_regions:
        raise UserError("A region project is scored by `cryloop segment`, and in its report.")
    if own.model_dump(include=_SET_AT_INGEST) != wanted.model_dump(include=_SET_AT_INGEST):
        raise UserError(
            "The project's clips were cut and labelled under other `clips`, `cohort` or `level` "
            "settings.\nTo try these, run `cryloop export labels` and evaluate that manifest."
        )
