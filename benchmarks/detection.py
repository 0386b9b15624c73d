"""Cry detection beside the paper's MobileNetV3. Prints the table of docs/serving.md.

python benchmarks/detection.py [detector] [peer] [time]

Each finished fold of an arm is kept in the benchmarks' cache, in the folder `detection`. Delete an
arm's files there when its code has changed. `time` only times a window, and trains nothing.
"""

import itertools
import pickle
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
from cryloop.serving.gate import Gate
from cryloop.serving.gate_fitting import fit_gate
from cryloop.serving.onnx_export import write_onnx
from cryloop.serving.predictor import OnnxModel
from cryloop.studies import cross_validation
from cryloop.studies.study import Study, load_study
from cryloop.workspace.ingest import Source
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.evaluation.detection import ScoredRecording, Window, threshold_for
from cryloop_platform.evaluation.folds import infant_folds
from cryloop_platform.features.melody import melody
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.files import atomic_write
from detection_audio import NEGATIVES, by_telephone, write_corpus
from detection_peer import SAMPLES, Peer, fine_tuned
from detection_scores import ASKED_PER_HOUR, CRY_STARTS_S, Fold, measures
from shared import CACHE, print_table

DRAWS = 3  # times that the folds are drawn
FOLDS = 2  # infant-wise, in each draw
QUIET_ROOM = by_telephone(np.random.default_rng(0).normal(0, 0.002, SAMPLES))[:SAMPLES]
KEPT = CACHE / "detection"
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


def ours(model: Model, gate: Gate, settings: Settings) -> dict[str, Scorer]:
    """Returns the scorers of our detector through ONNX, with its gate and without."""
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder), model, settings, ["cry", "other"])
        write_onnx(load_model(Path(folder)), Sounds([QUIET_ROOM]), Path(folder, "model.onnx"))
        graph = OnnxModel(Path(folder, "model.onnx"))

    def gated(windows: np.ndarray) -> np.ndarray:
        return gate.applied(graph.predict_proba(Sounds(windows)), Sounds(windows))[:, 0]

    return {
        "`detector`, with its gate": gated,
        "`detector` alone": lambda windows: graph.predict_proba(Sounds(windows))[:, 0],
    }


def theirs(peer: Peer) -> dict[str, Scorer]:
    """Returns the peer's scorer."""
    return {"MobileNetV3, plain torch": lambda windows: peer.proba(windows)[:, 0]}


def trained_detector(labelled: Labelled, sets_threshold: np.ndarray) -> dict[str, Scorer]:
    """Trains our detector and its gate on the rows that do not set the threshold."""
    model = make_model(settings := load_settings(preset="detector"), 2)
    model.fit(training := labelled[~sets_threshold])
    gate = fit_gate(model, training, 0, settings.seed)
    assert gate
    return ours(model, gate, settings)


def trained_peer(labelled: Labelled, sets_threshold: np.ndarray) -> dict[str, Scorer]:
    """Trains the peer, which also stops early on the rows that set the threshold."""
    return theirs(fine_tuned(in_order(labelled), labelled.y, sets_threshold))


ARMS = {"detector": trained_detector, "peer": trained_peer}


def in_order(labelled: Labelled) -> list[np.ndarray]:
    """Returns the wave of each row."""
    return [wave for _, wave in sorted(labelled.corpus.waves(), key=lambda item: item[0])]


def one_fold(arm: str, study: Study, draw: int, fold: int) -> dict[str, Fold]:
    """Trains an arm without one fold, and returns what each of its scorers heard there."""
    labelled, kinds = study.labelled, cross_validation.column(study, "kind")
    strata = np.unique(kinds, return_inverse=True)[1]
    infants, waves = labelled.corpus.infants, in_order(labelled)
    is_test = infant_folds(strata, infants, FOLDS, draw) == fold
    sets_threshold = np.zeros(len(is_test), bool)  # a quarter of the training infants
    sets_threshold[~is_test] = infant_folds(strata[~is_test], infants[~is_test], 4, 0) == 0
    results = {}
    for name, score in ARMS[arm](labelled[~is_test], sets_threshold[~is_test]).items():
        threshold = threshold_for(
            list(negatives(score, waves, kinds, sets_threshold).values()), ASKED_PER_HOUR
        )
        heard_cries = cries(score, waves, is_test & (kinds == "cry"))
        results[name] = Fold(threshold, negatives(score, waves, kinds, is_test), heard_cries)
    return results


def print_times() -> None:
    """Times untrained networks. Ours is then in doubt, so its gate has to measure each window."""
    model = make_model(settings := load_settings(preset="detector"), 2)
    model.base.network = model.base._build(pretrained=True)
    ones = np.ones_like(melody(QUIET_ROOM).measures)
    gate = Gate(np.array(0), ones, ones, ones, bias=np.array(0), usual_log_odds=np.array(1))
    scorers = ours(model, gate, settings) | theirs(Peer().eval())
    print_table(["", *scorers], [[TIME, *timings(scorers, QUIET_ROOM)]])


def print_scores(arms: list[str]) -> None:
    """Prints the table for these arms, and first runs the folds that are not in KEPT."""
    settings = load_settings(preset="detector")
    study = load_study(Source(write_corpus(CACHE / "telephone")), settings, CACHE)
    KEPT.mkdir(exist_ok=True)
    results = defaultdict(list)
    for draw, fold, arm in itertools.product(range(DRAWS), range(FOLDS), arms):
        if not (kept := KEPT / f"{arm}-{draw}-{fold}.pickle").exists():
            started = time.process_time()
            with atomic_write(kept) as partial:
                partial.write_bytes(pickle.dumps(one_fold(arm, study, draw, fold)))
            print(f"{kept.stem} took {time.process_time() - started:.0f} s.", file=sys.stderr)
        for name, result in pickle.loads(kept.read_bytes()).items():
            results[name].append(result)
    columns = [measures(folds, DRAWS) for folds in results.values()]
    table = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    print_table(["", *results], table)


if __name__ == "__main__":
    wanted = sys.argv[1:] or [*ARMS, "time"]
    if arms := [name for name in wanted if name != "time"]:
        print_scores(arms)
    if "time" in wanted:
        print_times()
