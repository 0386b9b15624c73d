"""Cry detection, by infant-wise folds, beside the paper's MobileNetV3. Prints the tables of docs/serving.md.

python benchmarks/detection.py [time]

With `time`, it only times a window, for which no training is needed.
"""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cryloop.intake import Source
from cryloop.models import Model, make_model
from cryloop.saved import load_model, save_model
from cryloop.serving.episodes import Heard, Window, detection, episodes, poisson_bound, threshold_for
from cryloop.serving.onnx_export import write_onnx
from cryloop.serving.runtime import OnnxModel
from cryloop.studies import protocols
from cryloop.studies.study import load_study
from cryloop_platform.audio import RATE
from cryloop_platform.config import load_settings
from cryloop_platform.corpus import Sounds
from cryloop_platform.folds import infant_folds
from cryloop_platform.settings import Settings
from detection_audio import NEGATIVES, by_telephone, write_corpus
from detection_peer import SAMPLES, Peer, fine_tuned
from shared import CACHE, print_table

FOLDS, ASKED_PER_HOUR, MATCHED_PER_HOUR = 2, 20, (5, 10, 20, 40)
QUIET_ROOM = by_telephone(np.random.default_rng(0).normal(0, 0.002, SAMPLES))[:SAMPLES]
Scorer = Callable[[np.ndarray], np.ndarray]


def heard(score: Scorer, stream: np.ndarray, is_cry: bool) -> Heard:
    """As the monitor hears it: 5 s, every second."""
    windows = sliding_window_view(stream, SAMPLES)[::RATE]
    found = np.concatenate([score(windows[at : at + 64].copy()) for at in range(0, len(windows), 64)])
    return Heard([Window(n, n + 5, p) for n, p in enumerate(found.tolist())], np.full(len(found), float(is_cry)))


def listen(
    score: Scorer, waves: list[np.ndarray], kinds: np.ndarray, rows: np.ndarray, with_cries: bool
) -> dict[str, list[Heard]]:
    """Each kind of negative as one stream. Each cry on its own, after 5 s of a quiet room."""
    streams = {kind: [waves[row] for row in np.flatnonzero(rows & (kinds == kind))] for kind in (*NEGATIVES, "cry")}
    found = {kind: [heard(score, np.concatenate(streams[kind]), False)] for kind in NEGATIVES if streams[kind]}
    return found | {
        "cry": [heard(score, np.concatenate([QUIET_ROOM, wave])[RATE:], True) for wave in streams["cry"] if with_cries]
    }


def milliseconds(scorers: dict[str, Scorer], window: np.ndarray) -> dict[str, float]:
    times = defaultdict(list)
    for _ in range(5):
        for name, score in scorers.items():
            for _ in range(40):
                started = time.perf_counter()
                score(window[None])
                times[name].append(time.perf_counter() - started)
    return {name: 1000 * np.median(own) for name, own in times.items()}


def both(model: Model, settings: Settings, peer: Peer) -> dict[str, Scorer]:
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
    times = milliseconds(both(model, settings, Peer().eval()), QUIET_ROOM)
    print_table(["", *times], [["Time for a window of 5 s", *(f"{value:.1f} ms" for value in times.values())]])


def main() -> None:
    settings = load_settings(preset="detector")
    study = load_study(Source(write_corpus(CACHE / "telephone")), settings, CACHE)
    labelled = study.labelled
    kinds = protocols.column(study, "kind")
    waves = [wave for _, wave in sorted(labelled.corpus.waves(), key=lambda item: item[0])]
    strata = np.unique(kinds, return_inverse=True)[1]
    infants = labelled.corpus.infants
    folds = infant_folds(strata, infants, FOLDS, 0)
    results = defaultdict(list)
    for fold in range(FOLDS):
        # A quarter of the training infants sets the threshold. The peer also stops early on them.
        sets_threshold = np.zeros(len(folds), bool)
        sets_threshold[folds != fold] = infant_folds(strata[folds != fold], infants[folds != fold], 4, 0) == 0
        rows = np.flatnonzero(folds != fold)
        peer = fine_tuned([waves[row] for row in rows], labelled.y[rows], sets_threshold[rows])
        model = make_model(settings, 2)
        model.fit(labelled[(folds != fold) & ~sets_threshold])
        scorers = both(model, settings, peer)
        for name, score in scorers.items():
            negatives = [
                stream for own in listen(score, waves, kinds, sets_threshold, False).values() for stream in own
            ]
            results[name].append(
                (threshold_for(negatives, ASKED_PER_HOUR), listen(score, waves, kinds, folds == fold, True))
            )
        print(f"Fold {fold + 1} of {FOLDS} is done.", file=sys.stderr)
    report(results, milliseconds(scorers, np.resize(waves[0], SAMPLES)))


def report(results: dict[str, list[tuple[float, dict[str, list[Heard]]]]], times: dict[str, float]) -> None:
    table = defaultdict(list)
    for name, folds in results.items():
        alerts = [episodes(cry.windows, threshold) for threshold, found in folds for cry in found["cry"]]
        delays = [own[0].alert_s - 4 for own in alerts if own]  # the cry starts 4 s into its stream
        table[f"Episodes caught, at the threshold for {ASKED_PER_HOUR} an hour"].append(
            f"{len(delays)} of {len(alerts)} ({len(delays) / len(alerts):.1%})"
        )
        for kind in NEGATIVES:
            each = [detection(found[kind], threshold) for threshold, found in folds if kind in found]
            count, hours = (sum(own[measure] for own in each) for measure in ("false_alarms", "hours"))
            table[f"False alarms an hour: {kind}, {hours:.2f} hours"].append(
                f"{count / hours:.1f} ({count:.0f}; under {poisson_bound(count, hours):.1f})"
            )
        table["Delay to the alert, median and 90th percentile"].append(
            "{:.0f} s, {:.0f} s".format(*np.quantile(delays, [0.5, 0.9]))
        )
        for rate in MATCHED_PER_HOUR:
            matched = [
                (threshold_for([s for kind in NEGATIVES for s in found.get(kind, [])], rate), found["cry"])
                for _, found in folds
            ]
            caught = [bool(episodes(cry.windows, threshold)) for threshold, cries in matched for cry in cries]
            table[f"Caught, with both held to {rate} an hour on the test folds"].append(f"{np.mean(caught):.1%}")
        table["Time for a window of 5 s"].append(f"{times[name]:.1f} ms")
    print_table(["", *results], ([measure, *cells] for measure, cells in table.items()))


if __name__ == "__main__":
    time_only() if sys.argv[1:] == ["time"] else main()
