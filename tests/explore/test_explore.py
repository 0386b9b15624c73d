"""What the page of `explore` is served, at each level and beside other commands."""

import io
import wave
from contextlib import contextmanager

import httpx
import numpy as np
import pytest

from cryloop import Learner, Project
from cryloop.auditing.run import audit
from cryloop.demo import synthetic
from cryloop.explore import explorer, layout
from cryloop.measures.voice import measure_wave
from cryloop.models.head.projection import unit
from cryloop.workspace.embed import unembedded
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io import audio
from tests.support.projects import training_rows, write_manifest

pytestmark = pytest.mark.slow
VIEWS = ("kinds", "guesses", "mistakes", "suspects", "pseudo", "alike/0", "voice/0", "news")


class Visitor:
    """Asks what the page's scripts ask."""

    def __init__(self, client):
        self.client = client
        self.load()

    def load(self):
        self.clips = self.client.get("api/clips?fresh=true").raise_for_status().json()
        self.rows = range(len(self.clips["x"]))

    def get(self, path):
        return self.client.get(f"api/{self.clips['id']}/{path}")

    def ask(self, path):
        return self.get(path).raise_for_status().json()

    def why_not(self, path):
        reply = self.get(path)
        assert reply.status_code == 409
        return reply.json()["detail"]

    def queue(self, rows, again=False):
        address = f"api/{self.clips['id']}/queue"
        return self.client.post(address, json={"rows": list(rows), "again": again})

    def texts(self, name):
        column = self.clips["columns"][name]
        return [column["names"][value] if value >= 0 else None for value in column["values"]]


@contextmanager
def visiting(project, **options):
    with (
        project.explore(**options) as page,
        httpx.Client(base_url=page.url, trust_env=False, timeout=120) as client,
    ):
        client.get(page.link)
        yield Visitor(client)


def small_project(folder, manifest, quick, label, level="clip", infants=12):
    """A project of the first infants, who all train, with the label that `label` gives a row."""
    project = Project.init(folder / "small", synthetic.CLASSES, level, overrides=quick)
    rows = read_source(manifest)[0][: 4 * infants]
    table = write_manifest(folder / "small.csv", [(r.path, r.infant, label(r)) for r in rows])
    project.ingest(table, split="train")
    return project


def test_the_views_agree_with_the_project_and_know_no_test_infant(labelled_project):
    project = labelled_project
    record = project.train()
    training = training_rows(project)
    tested = [infant.name for infant in project.store.infants.all() if infant.split == "test"]
    with visiting(project) as visitor:
        replies = [visitor.clips, *map(visitor.ask, VIEWS)]
        assert tested and not [name for name in tested if name in str(replies)]
        assert len(visitor.rows) == len(training)

        # Every address of a sound gives a training clip, and there are no other addresses.
        for row, samples in training.corpus.waves():
            with wave.open(io.BytesIO(visitor.get(f"sound/{row}").content)) as file:
                served = np.frombuffer(file.readframes(file.getnframes()), "<i2")
            assert np.allclose(served / 32767, samples, atol=1e-4)
        for row in (-1, len(training), project.corpus().keys[project.corpus().is_test][0]):
            for path in ("sound", "voice", "alike"):
                assert visitor.get(f"{path}/{row}").status_code == 404
            assert visitor.queue([int(row)]).status_code == 404

        kinds = [group["rows"] for group in visitor.ask("kinds")["groups"]]
        assert sorted(row for rows in kinds for row in rows) == list(visitor.rows)
        assert list(map(len, kinds)) == sorted(map(len, kinds), reverse=True)

        pseudo = dict.fromkeys(project.classes, 0)
        for group in visitor.ask("pseudo")["groups"]:
            pseudo[group["name"]] += len(group["rows"])
            assert (training.y[group["rows"]] < 0).all()
        assert pseudo == record["pseudo"]["accepted"]

        everywhere, unlabelled, of_others = visitor.ask("alike/0")["groups"]
        found = project.similar(training.corpus.recording(0).path, 6)["clips"]
        paths = [str(training.corpus.recording(row).path) for row in [0, *everywhere["rows"][:5]]]
        assert paths == [clip["path"] for clip in found]
        assert (training.y[unlabelled["rows"]] < 0).all()
        assert training.corpus.infants[0] not in training.corpus.infants[of_others["rows"]]


def test_a_wrong_label_is_a_mistake_and_a_suspect_and_can_be_asked_again(tmp_path, manifest, quick):
    wrong = next(row for row in read_source(manifest)[0] if row.label == "background")
    project = small_project(
        tmp_path, manifest, quick, lambda row: "cry" if row == wrong else row.label
    )
    corpus = project.corpus()
    y = project.labelled().y
    X = embeddings(corpus, project.settings.encoder)
    held_out = Learner().fit(X, y, corpus.infants).held_out_proba()
    (planted,) = [row for row in range(len(corpus)) if corpus.recording(row).path == wrong.path]
    with visiting(project) as visitor:
        mistakes, *pairs = visitor.ask("mistakes")["groups"]
        assert planted in mistakes["rows"]
        assert sorted(mistakes["rows"]) == np.flatnonzero(held_out.argmax(1) != y).tolist()
        assert (np.diff(held_out[mistakes["rows"]].max(1)) < 1e-3).all()
        assert sum(len(pair["rows"]) for pair in pairs) == len(mistakes["rows"])
        suspects = visitor.ask("suspects")["groups"][0]["rows"]
        assert planted in suspects
        assert [str(corpus.recording(row).path) for row in suspects] == [
            suspect["path"] for suspect in audit(project=project.folder)["suspects"]
        ]
        assert visitor.queue([planted]).json()["queued"] == 0
        assert visitor.queue([planted], again=True).json()["queued"] == 1
        assert [task.subject for task in project.store.tasks.all()] == [corpus.subject(planted)]

        samples = visitor.ask("comparison?by=label")["samples"]
        assert [sample["value"] for sample in samples] == [0, 1, 2]
        for sample in samples:
            assert sorted(sample["rows"]) == np.flatnonzero(y == sample["value"]).tolist()
            file = corpus.recording(sample["rows"][-1]).path
            assert sample["measures"][-1] == measure_wave(audio.load(file))


def test_before_any_label_it_shows_and_queues_and_says_what_it_cannot(
    tmp_path, manifest, quick, monkeypatch
):
    project = small_project(tmp_path, manifest, quick, lambda row: "", infants=4)
    with visiting(project) as visitor:
        assert "no model yet" in visitor.why_not("guesses")
        assert "no model yet" in visitor.why_not("pseudo")
        assert "labels of two classes" in visitor.why_not("mistakes")
        assert "labels of two classes" in visitor.why_not("suspects")
        assert "kind of sound" in visitor.why_not("comparison?by=label")
        assert visitor.queue([0, 1, 1]).json()["queued"] == 2
        reply = visitor.queue([1, 2]).json()
        assert (reply["queued"], reply["column"]["values"][:4]) == (1, [0, 0, 0, -1])
        monkeypatch.setattr(explorer, "MOST_QUEUED", 5)
        assert "at most 5" in visitor.queue(visitor.rows).json()["detail"]
        assert len(project.store.tasks.all()) == 3

        with httpx.Client(base_url=visitor.client.base_url, trust_env=False) as stranger:
            sound = f"api/{visitor.clips['id']}/sound/0"
            for path in ("", "api/clips", sound, "scripts/main.js", "plotly.js"):
                assert stranger.get(path).status_code == 401
        assert visitor.client.base_url.host == "127.0.0.1"
    with pytest.raises(UserError, match="no round 7"):
        project.explore(round=7)


def test_an_open_page_follows_other_commands(tmp_path, manifest, quick):
    project = small_project(tmp_path, manifest, quick, lambda row: "", infants=4)
    corpus = project.corpus()
    embeddings(corpus[:10], project.settings.encoder)
    with project.lock("run"), visiting(project) as visitor:  # which is still embedding
        assert (len(visitor.rows), visitor.clips["unembedded"]) == (10, 6)
        assert len(unembedded(project)[0]) == 6
        project.embed()
        visitor.load()
        assert len(visitor.rows) == 16 and not visitor.ask("news")

        first = read_source(manifest)[0][0]
        project.ingest(write_manifest(tmp_path / "one.csv", [(first.path, first.infant, "cry")]))
        assert visitor.ask("news") and visitor.get("sound/0").is_success
        visitor.load()
        assert visitor.texts("label").count("cry") == 1

        assert (project.cache / "map.safetensors").exists()
        project.forget(first.infant)
        assert not (project.cache / "map.safetensors").exists()
        assert {visitor.get(path).status_code for path in (*VIEWS, "sound/0")} == {410}
        visitor.load()
        assert len(visitor.rows) == 12 and first.infant not in str(visitor.clips)


def test_at_the_infant_level_with_an_svm_infants_are_judged_and_queued(tmp_path, manifest, quick):
    def diagnosis(row):
        number = int(row.infant[-2:])
        return synthetic.CLASSES[number % 3] if number < 9 else ""

    project = small_project(tmp_path, manifest, quick, diagnosis, "infant")
    Project(project.folder, "gfcc-svm").train()
    with visiting(project) as visitor:
        assert min(visitor.ask("guesses")["confidence"]["values"]) >= 1 / 3
        assert "no pseudo-label" in visitor.why_not("pseudo")
        mistakes = visitor.ask("mistakes")
        assert "stands in for the svm" in mistakes["about"]
        mistaken = [visitor.texts("infant")[row] for row in mistakes["groups"][0]["rows"]]
        assert mistaken and len(set(mistaken)) == len(mistaken)
        assert visitor.queue(visitor.rows).json()["queued"] == 3
        assert {task.subject.recording for task in project.store.tasks.all()} == {None}


def test_at_the_region_level_regions_are_shown_and_measured(tmp_path, manifest, quick):
    project = Project.init(tmp_path / "regions", ["EXP"], "region", overrides=quick)
    rows = read_source(manifest)[0][:24:4]
    (tmp_path / "marks").mkdir()
    copies = [tmp_path / f"{row.infant}.wav" for row in rows]
    for row, copy in zip(rows, copies, strict=True):
        copy.write_bytes(row.path.read_bytes())
    for copy in copies[:4]:
        (tmp_path / "marks" / f"{copy.stem}.txt").write_text("0.25\t1.5\tEXP\n")
    table = write_manifest(tmp_path / "m.csv", [(c, c.stem) for c in copies], "path,infant")
    project.ingest(table, split="train", annotations=tmp_path / "marks")
    project.train(self_train=0)
    with visiting(project) as visitor:
        labels = visitor.texts("label")
        assert labels.count("EXP") == 4
        assert visitor.ask(f"voice/{labels.index('EXP')}")["regions"] == [[0.25, 1.5, 0]]
        (sample,) = visitor.ask("comparison?by=label")["samples"]
        assert [measures["duration_s"] for measures in sample["measures"]] == [1.25] * 4
        guess = visitor.ask("guesses")["guess"]
        assert guess["names"] == ["EXP", "unmarked"] and min(guess["values"]) >= 0
        for view in ("mistakes", "suspects", "pseudo"):
            assert "frames" in visitor.why_not(view)
        assert visitor.queue(visitor.rows).json()["queued"] == 2


def test_one_clip_is_enough_and_its_lost_file_is_explained(tmp_path, manifest, quick):
    project = Project.init(tmp_path / "one", synthetic.CLASSES, overrides=quick)
    with pytest.raises(UserError, match="no clips of training infants"):
        project.explore()
    (file := tmp_path / "only.wav").write_bytes(read_source(manifest)[0][0].path.read_bytes())
    project.ingest(file, infant_from="file", split="train")
    with visiting(project) as visitor:
        assert visitor.ask("kinds")["groups"][0]["rows"] == [0]
        file.unlink()
        assert "has gone or changed" in visitor.why_not("sound/0")


def test_clips_beyond_the_landmarks_land_on_their_own_island(monkeypatch):
    monkeypatch.setattr(layout, "_LANDMARKS", 150)
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=2000)
    vectors = unit(rng.normal(size=(4, 32))[truth] + 0.5 * rng.normal(size=(2000, 32)))
    places = layout.places_of(vectors.astype(np.float32))
    centres = np.array([places[:150][truth[:150] == kind].mean(0) for kind in range(4)])
    assert (np.linalg.norm(places[:, None] - centres, axis=2).argmin(1) == truth).mean() > 0.99
    assert len(np.unique(places, axis=0)) == len(places)
    assert np.isfinite(layout.places_of(np.ones((20, 8), np.float32))).all()
