"""The user's own encoder, and vectors that they bring."""

import shutil
import sys

import numpy as np
import pytest

from cryloop import Project, embed, evaluate
from cryloop.demo import synthetic
from cryloop.serving.predict import predict
from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.corpus import Sounds
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio
from cryloop_platform.system import own_code
from tests.support.own_code import ENCODER, write_encoder
from tests.support.projects import write_manifest


@pytest.fixture(scope="module")
def rows(manifest):
    """Those of the first 24 infants."""
    return read_source(manifest)[0][:96]


@pytest.fixture
def table(rows, tmp_path):
    return listing(tmp_path / "all.csv", rows)


@pytest.fixture
def empty(tmp_path):
    return Project.init(tmp_path / "ward", synthetic.CLASSES, overrides=["wandb.mode=disabled"])


def listing(path, rows):
    return write_manifest(path, [(row.path, row.infant, row.label) for row in rows])


def telling(rows, seed=0):
    """Vectors that give the label away, on scales that float16 could not hold."""
    X = np.random.default_rng(seed).standard_normal((len(rows), 20))
    X[np.arange(len(rows)), [synthetic.CLASSES.index(row.label) for row in rows]] += 12
    return (X * np.where(np.arange(20) < 10, 1e6, 1e-9)).astype(np.float32)


def held(project):
    """Each file's vector, as a model gets it."""
    corpus = project.corpus()
    X = embeddings(corpus, project.settings.encoder)
    return {corpus.recording(row).path: X[row] for row in range(len(corpus))}


def holds(project, rows, X):
    found = held(project)
    return all(np.array_equal(found[row.path], x) for row, x in zip(rows, X, strict=True))


def guesses(project, **options):
    return [row["confidence"] for row in project.export_predictions(**options)["predictions"]]


def test_an_encoder_trains_exports_and_follows_edits(table, rows, tmp_path):
    naming, file = write_encoder(tmp_path), tmp_path / "mine.py"
    project = Project.init(tmp_path / "ward", synthetic.CLASSES, overrides=naming)
    project.ingest(table)
    project.train(name="first")
    project.export_model(model := tmp_path / "model")
    before = held(project)
    assert np.array_equal(embed(rows[0].path, f"{file}:encode")[0], before[rows[0].path])
    assert project.embed()["embedded"] == 0
    with pytest.raises(UserError, match="layers of a speech encoder"):
        project.adapt()

    own_code._module.cache_clear()
    with pytest.raises(UserError, match=r"--set encoder\.name=mine\.py:encode"):
        predict(model, rows[0].path)
    assert not own_code._module.cache_info().misses
    (row,) = predict(model, rows[0].path, overrides=naming[:1])["predictions"]
    listed = {one["path"]: one for one in project.export_predictions()["predictions"]}
    assert row["p_cry"] == pytest.approx(listed[row["path"]]["p_cry"], abs=1e-4)

    file.write_text(ENCODER.replace("0.01", "10"))
    assert held(project)[rows[0].path].tobytes() == before[rows[0].path].tobytes()  # mid-job
    project.train(name="second")
    assert not np.allclose(held(project)[rows[0].path], before[rows[0].path])
    with pytest.raises(UserError, match="does not give the vectors"):
        project.export_predictions(round="first")
    assert project.compare("first", "second")["first"]["round"] == 1


def test_a_change_in_what_an_encoder_imports_leaves_no_stale_vector(rows, empty, tmp_path):
    empty.ingest(listing(tmp_path / "few.csv", rows[:2]))
    (tmp_path / "outer.py").write_text("from inner_of_outer import encode")
    found = []
    for source in (ENCODER, ENCODER.replace("np.log", "np.sqrt")):
        (tmp_path / "inner_of_outer.py").write_text(source)
        naming = [f"encoder.name={tmp_path}/outer.py:encode"]
        found.append(held(Project(empty.folder, overrides=naming))[rows[0].path])
        del sys.modules["inner_of_outer"]  # as in a new process, with the next two lines
        own_code._module.cache_clear()
        sys.modules["cryloop_platform.embedding.own"]._loaded.cache_clear()
    assert not np.allclose(*found)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("wave[:4] / 0", "not finite"),
        ("wave.reshape(2, 2, -1)", r"must return \(width,\)"),
        ("wave.reshape(4, -1)", "with time first"),
        ("np.random.rand(4)", "other vectors each time"),
        ("wave[10**6]", "in line 2. IndexError"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_wrong_encoder_gets_a_plain_error(tmp_path, body, message):
    (tmp_path / "bad.py").write_text(f"import numpy as np\ndef encode(wave): return {body}")
    settings = EncoderSettings(name=f"{tmp_path}/bad.py:encode")
    with pytest.raises(UserError, match=message):
        embeddings(Sounds([np.ones(800, np.float32)]), settings)


@pytest.mark.slow
def test_a_torch_module_is_an_encoder_in_evaluation_mode(tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\n"
        "class Bands(torch.nn.Dropout):\n"
        "    def forward(self, waves): return super().forward(waves.reshape(1, -1, 4))"
    )
    settings = EncoderSettings(name=f"{tmp_path}/net.py:Bands")
    X = embeddings(Sounds([np.tile(np.float32([1, 2, 3, 4]), 200)]), settings)
    assert X.tolist() == [[1, 2, 3, 4, 0, 0, 0, 0]]  # the means, then the deviations


def test_brought_vectors_from_ingest_to_prediction(empty, table, rows, tmp_path, cli):
    np.save(file := tmp_path / "vectors.npy", X := telling(rows))
    assert "20 numbers for 96 clips" in cli(
        "ingest", table, "--embeddings", file, "-p", empty.folder
    )
    project = Project(shutil.move(empty.folder, tmp_path / "moved"))
    assert holds(project, rows, X)
    project.train()
    project.export_model(model := tmp_path / "model")
    assert not (model / "pretrained").exists()

    with pytest.raises(UserError, match="--embeddings FILE"):
        predict(model, table)
    with pytest.raises(UserError, match="vectors of 20 numbers, and those have 5"):
        predict(model, table, embeddings=X[:, :5])
    found = cli("predict", model, table, "--embeddings", file, "--json")["predictions"]
    likeliest = [max(synthetic.CLASSES, key=lambda name: row[f"p_{name}"]) for row in found]
    assert likeliest == [row.label for row in rows]

    study = evaluate(table, out=tmp_path / "study", repeats=1, project=project.folder)
    assert study["infant"]["balanced_accuracy"] > 0.9

    restored = Project.restore(project.backup()["backup"], tmp_path / "restored")
    with pytest.raises(UserError, match="no vector for"):
        restored.train()
    restored.ingest(table, embeddings=file)
    assert restored.settings.encoder == project.settings.encoder

    first = project.settings.encoder.name
    project.ingest(table, embeddings=X + 1e6)
    forgotten = project.forget(rows[0].infant)
    project.ingest(table, embeddings=file)  # which still holds the infant
    assert str(file) in forgotten["backups_and_exports"]
    stored = b"".join(path.read_bytes() for path in project.cache.glob("vectors/brought*/vectors"))
    assert (project.cache / "vectors" / first).is_dir()
    assert [X[at].tobytes() in stored for at in (0, 4)] == [False, True]
    assert [(X[at] + 1e6).tobytes() in stored for at in (0, 4)] == [False, True]


def test_corrected_vectors_count_from_now_and_earlier_rounds_keep_theirs(empty, rows, tmp_path):
    project, X = empty, telling(rows)
    ours, theirs = listing(tmp_path / "a.csv", rows[:48]), listing(tmp_path / "b.csv", rows[48:])
    name = project.ingest(ours, embeddings=X[:48])["embeddings"]["encoder"]
    project.ingest(theirs)
    with pytest.raises(UserError, match="no vector for"):
        project.train()
    assert project.ingest(theirs, embeddings=X[48:])["embeddings"]["encoder"] == name
    project.train()
    before = guesses(project)

    X[:8] = X[8:16]
    assert project.ingest(ours, embeddings=X[:48])["embeddings"]["changed"] == 8
    assert holds(project, rows, X)
    assert guesses(project) == before
    project.train()
    assert guesses(project) != before

    other = telling(rows, seed=1)  # another encoder's, of the same width
    assert project.ingest(ours, embeddings=other[:48])["embeddings"]["lacking"] == 48
    project.ingest(theirs, embeddings=other[48:])
    assert holds(project, rows, other)


def test_vectors_with_paths_match_in_any_order_and_windows_share_theirs(empty, rows, tmp_path):
    (tmp_path / "audio").mkdir()
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 15 * audio.RATE)
    audio.write_wav(str(tmp_path / "audio/long.wav"), noise)
    shutil.copy(rows[0].path, tmp_path / "audio/short.wav")
    spans = [("audio/long.wav", "a", "", ""), ("audio/short.wav", "b", 0.1, 0.5)]
    table = write_manifest(tmp_path / "spans.csv", spans, "path,infant,start,end")
    np.savez(
        file := tmp_path / "vectors.npz",
        embeddings=[[1, 1], [2, 2], [3, 3]],
        path=["audio/short.wav", "audio/other.wav", "audio/long.wav"],
        start=[0.1, 0, np.nan],
        end=[0.5, 1, np.nan],
    )
    result = empty.ingest(table, embeddings=file)
    assert {path.name: x[0] for path, x in held(empty).items()} == {"long.wav": 3, "short.wav": 1}
    assert result["embeddings"]["windows"] == 3
    assert "1 of its vectors match no row" in str(result["remarks"])


def test_vectors_that_do_not_match_change_nothing(empty, table, rows, tmp_path):
    X, paths = telling(rows), [str(row.path) for row in rows]
    with_nan = np.where(np.arange(len(X))[:, None] == 2, np.nan, X)
    cases = {
        "95 vectors, and the manifest has 96": {"embeddings": X[1:]},
        "20 vectors, and the manifest has 96": {"embeddings": X.T},
        r"shape \(rows, width\)": {"embeddings": X[:, :, None]},
        "holds NaN": {"embeddings": with_nan},
        "no vector for 1 of the 96 rows": {"embeddings": X[1:], "path": paths[1:]},
        "path needs 96 texts": {"embeddings": X, "path": paths[1:]},
        "names a path twice": {"embeddings": X, "path": [paths[1], *paths[1:]]},
        "holds embeddings, files": {"embeddings": X, "files": paths},
        "could run code": {"embeddings": X, "path": [row.path for row in rows]},
    }
    for message, arrays in cases.items():
        np.savez(tmp_path / "vectors.npz", **arrays)
        with pytest.raises(UserError, match=message):
            empty.ingest(table, embeddings=tmp_path / "vectors.npz")
    with pytest.raises(UserError, match="no whole NumPy file"):
        empty.ingest(table, embeddings=table)
    with pytest.raises(UserError, match="Only a manifest has an order"):
        empty.ingest(rows[0].path.parent, infant_from="file", embeddings=X[:4])
    with pytest.raises(UserError, match="are the same audio"):
        empty.ingest(listing(tmp_path / "twice.csv", rows[:1] * 2), embeddings=X[:2])
    assert not empty.store.clips.count()
    assert Project(empty.folder).settings.encoder == EncoderSettings()
