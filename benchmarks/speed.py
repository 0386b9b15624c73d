"""Each piece of work beside its peer, in one run. Prints the first table of docs/speed.md.

python benchmarks/speed.py [embed] [tune] [select] [start]

Imports and loading weights are outside the timings, except under `start`. CRYLOOP_WAV2VEC names
another checkpoint, CRYLOOP_WHISPER another default encoder, CRYLOOP_PRECISION another precision for
embedding, and CRYLOOP_SHARE multiplies the amount of audio.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cryloop
from cryloop_platform.config.loading import load_settings
from cryloop_platform.ingest.annotation_files import AnnotationFiles
from cryloop_platform.io import annotations, audio
from cryloop_platform.io.tables import write_table
from isolated import isolated, timed
from shared import data, print_table

WAV2VEC = os.environ.get("CRYLOOP_WAV2VEC", "facebook/wav2vec2-base-960h")
WHISPER = os.environ.get("CRYLOOP_WHISPER")
PRECISION = os.environ.get("CRYLOOP_PRECISION")
SHARE = float(os.environ.get("CRYLOOP_SHARE", "1"))
EPOCHS = 2  # of fine-tuning: the first, and a later one


def sample(name: str, count: int) -> list[Path]:
    """Returns the same `count` files of a corpus at every run, times SHARE."""
    paths = [
        path
        for path in sorted((data() / name / "audio").iterdir())
        if path.stat().st_size > 5000 or name == "digits"
    ]
    order = np.random.default_rng(0).permutation(len(paths))
    return [paths[at] for at in order[: round(count * SHARE)]]


def row(
    work: str, peer: tuple[float, float], ours: tuple[float, float], remark: str = ""
) -> list[str]:
    """Returns a row of the table. `peer` and `ours` are seconds and GiB, or 0 for no memory."""
    return [
        work,
        *(
            f"{seconds:.2f} s, {gib:.1f} GiB" if gib else f"{seconds:.2f} s"
            for seconds, gib in (peer, ours)
        ),
        f"**{peer[0] / ours[0]:.1f}x**",
        remark,
    ]


def our_embedding(paths: list[Path], options: dict) -> tuple[float, np.ndarray]:
    options |= {"precision": PRECISION}
    cryloop.embed(paths[:4], **options)
    return timed(lambda: np.asarray(cryloop.embed(paths, **options)))


def embedding() -> Iterator[list[str]]:
    import speed_peers

    for name, count in (("cries", 100), ("digits", 600)):
        paths = sample(name, count)
        (peer_s, plain), peer_gib = isolated(speed_peers.embed, paths, WAV2VEC)
        (seconds, fast), gib = isolated(
            our_embedding, paths, {"encoder": WAV2VEC, "layer": 12, "pooling": "mean"}
        )
        cosine = np.mean(
            (plain * fast).sum(1) / np.linalg.norm(plain, axis=1) / np.linalg.norm(fast, axis=1)
        )
        yield row(
            f"{len(paths)} {name} to embeddings, wav2vec 2.0, 12 layers",
            (peer_s, peer_gib),
            (seconds, gib),
            f"mean cosine {cosine:.4f}",
        )
        (seconds, _), gib = isolated(our_embedding, paths, {"encoder": WHISPER})
        yield row(
            f"{len(paths)} {name} to embeddings, default encoder",
            (peer_s, peer_gib),
            (seconds, gib),
        )


def our_fine_tuning(manifest: Path) -> list[float]:
    """Returns the seconds of each epoch.

    The first includes decoding and the frozen convolutions, which later ones reuse.
    """
    from cryloop.studies.study import load_study
    from cryloop.workspace.ingest import Source
    from cryloop_platform.training import lightning_module, network, resumable

    settings = load_settings(
        None,
        "wav2vec2-linear",
        [
            f"model.checkpoint={WAV2VEC}",
            f"training.epochs={EPOCHS}",
            "training.validation_infants=0",
        ],
    )
    rows = load_study(Source(manifest), settings, manifest.parent).labelled
    model = network.NetworkModel(settings, 2)
    network = model._build(pretrained=True)
    marks = [time.perf_counter()]
    end = lightning_module.Classifier.on_train_epoch_end
    model._build, resumable.SAVE_EVERY_S = lambda pretrained: network, np.inf
    lightning_module.Classifier.on_train_epoch_end = lambda self: (
        end(self),
        marks.append(time.perf_counter()),
    )
    marks[0] = time.perf_counter()
    model.fit(rows.corpus, rows.y, rows.weights)
    return np.diff(marks).tolist()


def fine_tuning() -> Iterator[list[str]]:
    import speed_peers

    paths = sample("cries", 10_000)
    finder = AnnotationFiles(dict.fromkeys(paths, ""), [data() / "cries/regions"], False)
    units = []
    for path in paths:
        if found := finder.find(path):
            units += [(path, start, end) for start, end, _ in annotations.read(found, 10, 8000)]
    units = [unit for unit in units if unit[2] - unit[1] >= 0.05][: round(160 * SHARE)]
    y = np.arange(len(units)) % 2
    waves = [
        audio.load(path)[round(start * audio.RATE) : round(end * audio.RATE)]
        for path, start, end in units
    ]
    peer, peer_gib = isolated(speed_peers.fine_tune, waves, y, WAV2VEC, EPOCHS)
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            (str(path), start, end, path.name, label)
            for (path, start, end), label in zip(units, y, strict=True)
        ]
        write_table(
            manifest := Path(folder, "units.csv"), ("path", "start", "end", "infant", "label"), rows
        )
        ours, gib = isolated(our_fine_tuning, manifest)
    for epoch, name in enumerate(("The first epoch", "A later epoch")):
        yield row(
            f"{name} of fine-tuning wav2vec 2.0 on {len(units)} cry units",
            (peer[epoch], peer_gib),
            (ours[epoch], gib),
        )


def our_selection(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    select = cryloop.select
    return timed(lambda: select(X, y, 50))


def selection() -> Iterator[list[str]]:
    from sklearn.datasets import make_blobs

    import speed_peers

    X, truth = make_blobs(20_000, 256, centers=10, cluster_std=12, random_state=0)
    X = X.astype(np.float32)
    y = np.where(np.arange(20_000) < 100, truth, -1)
    (peer_s, _), peer_gib = isolated(speed_peers.select, X, y)
    (seconds, _), gib = isolated(our_selection, X, y)
    yield row(
        "`select`, 50 of 20,000 vectors of 256, with 100 labels",
        (peer_s, peer_gib),
        (seconds, gib),
        "projection, head and index included",
    )


def starting() -> Iterator[list[str]]:
    def median(*words: object) -> float:
        return statistics.median(
            timed(lambda: subprocess.run(list(map(str, words)), check=True, capture_output=True))[0]
            for _ in range(7)
        )

    with tempfile.TemporaryDirectory() as folder:
        cryloop.Project.init(folder, ["cry", "not_cry"]).ingest(data() / "cries/manifest.csv")
        command = Path(sys.executable).parent / "cryloop"
        peer = median(sys.executable, "-c", "import torch")
        yield row("`cryloop --help`", (peer, 0), (median(command, "--help"), 0))
        yield row(
            "`cryloop status`, on the cries",
            (peer, 0),
            (median(command, "status", "-p", folder), 0),
        )


if __name__ == "__main__":
    parts = {"embed": embedding, "tune": fine_tuning, "select": selection, "start": starting}
    print_table(
        ["Work", "Peer", "cryloop", "Ratio", ""],
        (row for name in sys.argv[1:] or parts for row in parts[name]()),
    )
