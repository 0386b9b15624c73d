"""Who a study is about: filters on metadata, and classes thinned to the same size."""

import numpy as np

from cryloop_platform.config.settings import CohortSettings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.errors import unknown
from cryloop_platform.io.tables import normalize_key, number
from cryloop_platform.store import Store


def within_ranges(corpus: Corpus, store: Store, cohort: CohortSettings) -> Corpus:
    """Returns the clips within `cohort.ranges`. One with no value is not known to belong."""
    if not cohort.ranges or not len(corpus):
        return corpus
    metadata = corpus.metadata(store)
    kept = np.ones(len(corpus), bool)
    for name, (low, high) in cohort.ranges.items():
        cells = [row.get(normalize_key(name)) for row in metadata]
        if not any(cells):
            raise unknown(
                "column in cohort.ranges",
                name,
                sorted({column for row in metadata for column in row}),
            )
        kept &= [
            cell is not None and low <= number(cell, f"The column {name}") <= high for cell in cells
        ]
    return corpus[kept]


def balanced(training: Labelled, cohort: CohortSettings, seed: int) -> Labelled:
    """Drops labelled infants, then clips, at random until each class is as small as the least."""
    rng = np.random.default_rng(seed)
    kept = np.ones(len(training), bool)
    classes = np.unique(training.y[training.y >= 0])
    for by in ("infants", "clips"):
        if by not in cohort.balance or not len(classes):
            continue
        owner = training.corpus.infants if by == "infants" else np.arange(len(training))
        members = {c: np.unique(owner[kept & (training.y == c)]) for c in classes}
        smallest = min(map(len, members.values()))
        for class_id, owners in members.items():
            drawn = rng.permutation(owners)[:smallest]
            kept &= (training.y != class_id) | np.isin(owner, drawn)
    return training if kept.all() else training[kept]
