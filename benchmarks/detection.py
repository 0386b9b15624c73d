"""Cry detection beside the paper's MobileNetV3. Prints the table of docs/serving.md.

python benchmarks/detection.py [time]

With `time`, it only times a window, for which no training is needed.
"""

import itertools
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cryloop.models.protocol import Model
from cryloop.models.registry import make_model
from cryloop.models.serialization import load_model, save_model
from cryloop.serving.onnx_export import write_onnx
from cryloop.serving.predictor import OnnxModel
from cryloop.studies import cross_validation
from cryloop.studies.study import load_study
from cryloop.workspace.ingest import Source
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.evaluation.detection import ScoredRecording, Window, threshold_for
from cryloop_platform.evaluation.folds import infant_folds
from cryloop_platform.io.audio import RATE
from detection_audio import NEGATIVES, by_telephone, write_corpus
from detection_peer import SAMPLES, Peer, fine_tuned
from detection_scores import ASKED_PER_HOUR, CRY_STARTS_S, Fold, measures
from shared import CACHE, print_table

DRAWS = 3  # times that the folds are drawn
FOLDS = 2  # infant-wise, in each draw
QUIET_ROOM = by_telephone(np.random.default_rng(0).normal(0, 0.002, SAMPLES))[:SAMPLES]
TIME = "Time for a window of 5 s"
# Maps windows, (windows, samples), to the probability of a cry in each.
Scorer = Callable[[np.ndarray], np.ndarray]


def heard(score: Scorer, stream: np.ndarray, is_cry: bool) -> ScoredRecording:
    """Scores a stream as the monitor does: a window of 5 s, every second."""
    windows = sliding_window_view(stream, SAMPLES)[::RATE]
    found = np.concatenate(
        [score(windows[at : at + 64].copy()) for at in range(0, len(windows), 64)]
    )
    return ScoredRecording(
        [Window(n, n + 5, p) for n, p in enumerate(found.tolist())],
        np.full(len(found), float(is_cry)),
    )


def negatives(
    score: Scorer, waves: list[np.ndarray], kinds: np.ndarray, rows: np.ndarray
) -> dict[str, ScoredRecording]:
    """Scores each kind of negative among `rows` as one stream."""
    streams = {
        kind: [waves[row] for row in np.flatnonzero(rows & (kinds == kind))] for kind in NEGATIVES
    }
    return {kind: heard(score, np.concatenate(own), False) for kind, own in streams.items() if own}


def cries(score: Scorer, waves: list[np.ndarray], rows: np.ndarray) -> list[ScoredRecording]:
    """Scores each cry among `rows` on its own, after a quiet room."""
    quiet = QUIET_ROOM[-CRY_STARTS_S * RATE :]
    return [heard(score, np.concatenate([quiet, waves[row]]), True) for row in np.flatnonzero(rows)]


def timings(scorers: dict[str, Scorer], window: np.ndarray) -> list[str]:
    """Returns each scorer's median time for one window. They take turns, to share any load."""
    times = defaultdict(list)
    for _ in range(5):
        for name, score in scorers.items():
            for _ in range(40):
                started = time.perf_counter()
                score(window[None])
                times[name].append(time.perf_counter() - started)
    return [f"{1000 * np.median(own):.1f} ms" for own in times.values()]


def both(model: Model, settings: Settings, peer: Peer) -> dict[str, Scorer]:
    """Returns the scorers of our detector, through ONNX, and of the peer."""
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder), model, settings, ["cry", "other"])
        write_onnx(load_model(Path(folder)), Sounds([QUIET_ROOM]), Path(folder, "model.onnx"))
        ours = OnnxModel(Path(folder, "model.onnx"))
    return {
        "`detector`, by ONNX Runtime": lambda w: ours.predict_proba(Sounds(w))[:, 0],
        "MobileNetV3, plain torch": lambda w: peer.proba(w)[:, 0],
    }


def time_only() -> None:
    model = make_model(settings := load_settings(preset="detector"), 2)
    model.base.network = model.base._build(pretrained=True)
    scorers = both(model, settings, Peer().eval())
    print_table(["", *scorers], [[TIME, *timings(scorers, QUIET_ROOM)]])


def main() -> None:
    settings = load_settings(preset="detector")
    study = load_study(Source(write_corpus(CACHE / "telephone")), settings, CACHE)
    labelled = study.labelled
    kinds = cross_validation.column(study, "kind")
    waves = [wave for _, wave in sorted(labelled.corpus.waves(), key=lambda item: item[0])]
    strata = np.unique(kinds, return_inverse=True)[1]
    infants = labelled.corpus.infants
    results = defaultdict(list)
    for draw, fold in itertools.product(range(DRAWS), range(FOLDS)):
        is_test = infant_folds(strata, infants, FOLDS, draw) == fold
        rows = np.flatnonzero(~is_test)
        # A quarter of the training infants sets the threshold. The peer also stops early on them.
        sets_threshold = np.zeros(len(is_test), bool)
        sets_threshold[rows] = infant_folds(strata[rows], infants[rows], 4, 0) == 0
        peer = fine_tuned([waves[row] for row in rows], labelled.y[rows], sets_threshold[rows])
        model = make_model(settings, 2)
        model.fit(labelled[~is_test & ~sets_threshold])
        scorers = both(model, settings, peer)
        for name, score in scorers.items():
            threshold = threshold_for(
                list(negatives(score, waves, kinds, sets_threshold).values()), ASKED_PER_HOUR
            )
            heard_cries = cries(score, waves, is_test & (kinds == "cry"))
            results[name].append(
                Fold(threshold, negatives(score, waves, kinds, is_test), heard_cries)
            )
        print(f"Draw {draw + 1} of {DRAWS}, fold {fold + 1} of {FOLDS} is done.", file=sys.stderr)
    columns = [measures(folds, DRAWS) for folds in results.values()]
    table = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    print_table(["", *results], [*table, [TIME, *timings(scorers, np.resize(waves[0], SAMPLES))]])


if __name__ == "__main__":
    if sys.argv[1:] == ["time"]:
        time_only()
    else:
        main()
