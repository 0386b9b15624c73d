"""Fixtures, and the markers that follow from them.

Heavy libraries are imported inside the fixtures that use them, so that a small test starts at once.
"""

import json
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from cryloop import Project
from cryloop.cli import main
from cryloop.demo import synthetic
from cryloop_platform.config.settings import EncoderSettings, StudioSettings
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.system.progress import log_to_console_only
from tests.support.processes import free_port
from tests.support.projects import write_manifest
from tests.support.sql import sql

os.environ.update(
    WANDB_ERROR_REPORTING="false", RAY_USAGE_STATS_ENABLED="0", HF_HUB_DISABLE_TELEMETRY="1"
)


# Or pytest's own handlers would take the notices that tests read from standard error.
log_to_console_only()

# A test gets a marker by using one of these fixtures, directly or through another fixture.
MARKER_OF_FIXTURE = {
    "server": "studio",
    "postgres": "studio",
    "launch_browser": "browser",
    "module_browser": "browser",
    "data": "real_data",
    "cluster": "cluster",
    "real_weights": "download",
    "random_backbone": "slow",
}


# In these folders, a test on the synthetic corpus trains a network, or several models.
TRAINS_A_LOT = {"training", "studies", "serving", "workspace"}


@pytest.hookimpl(tryfirst=True)  # before `-m` looks at the markers
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKER_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKER_OF_FIXTURE[fixture])
        folder = item.path.parent.name
        if folder == "end_to_end" or (folder in TRAINS_A_LOT and "manifest" in item.fixturenames):
            item.add_marker("slow")


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def data():
    if not (Path(os.environ.get("CRYLOOP_DATA", "nowhere")) / "cries").is_dir():
        lacking("the real audio: set CRYLOOP_DATA")
    return Path(os.environ["CRYLOOP_DATA"]).absolute()


@contextmanager
def chromium_launcher():
    from playwright.sync_api import sync_playwright

    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not path:
        lacking("Chromium on the PATH")
    with sync_playwright() as playwright:
        launch = playwright.chromium.launch
        yield lambda *flags: launch(executable_path=path, args=["--disable-quic", *flags])


@pytest.fixture
def launch_browser():
    """A function that starts Chromium with further flags."""
    with chromium_launcher() as launch:
        yield launch


@pytest.fixture
def browser(launch_browser):
    return launch_browser()


@pytest.fixture(scope="module")
def module_browser():
    """One Chromium for a whole file. That file cannot also use `browser` or `asyncio.run`."""
    with chromium_launcher() as launch:
        yield launch()


@pytest.fixture(scope="session")
def real_weights():
    """Downloads the default encoder, for tests that the tiny random ones cannot serve."""
    from cryloop_platform.embedding.encoders import load_encoder

    load_encoder(EncoderSettings().name)


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    """Small random models in folders, which go through the same loading code as the real ones."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("encoders")
    sizes = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 64,
    }
    sizes |= {
        "conv_dim": [16] * 7,
        "num_conv_pos_embeddings": 16,
        "num_conv_pos_embedding_groups": 2,
    }
    large = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
    whisper = {
        "d_model": 48,
        "encoder_layers": 2,
        "decoder_layers": 1,
        "encoder_ffn_dim": 64,
        "decoder_ffn_dim": 8,
    }
    configs = {
        "wav2vec2": transformers.Wav2Vec2Config(**sizes),
        "wav2vec2-large": transformers.Wav2Vec2Config(**sizes, **large),
        "hubert": transformers.HubertConfig(**sizes),
        "wavlm": transformers.WavLMConfig(**sizes),
        "whisper": transformers.WhisperConfig(**whisper, init_std=0.1),
    }
    torch.manual_seed(0)
    for name, config in configs.items():
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
    return {name: folder / name for name in configs}


@pytest.fixture(scope="session")
def random_backbone(tmp_path_factory):
    """A function that saves a timm architecture with random weights, and returns its folder."""
    import timm

    def saved(architecture):
        folder = tmp_path_factory.mktemp("backbone")
        timm.models.save_for_hf(timm.create_model(architecture), folder, safe_serialization=True)
        return folder

    return saved


@pytest.fixture(scope="session")
def quick(tiny_encoders):
    """Overrides for tests of mechanics, which need no real weights."""
    return [
        f"encoder.name={tiny_encoders['whisper']}",
        "encoder.layers=[0,1]",
        "wandb.mode=disabled",
    ]


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    return synthetic.write_corpus(tmp_path_factory.mktemp("corpus"), infants=40, clips_each=4)


@pytest.fixture
def project(tmp_path, manifest, quick):
    """Synthetic recordings with no labels."""
    made = Project.init(
        tmp_path / "ward", synthetic.CLASSES, overrides=[*quick, "selection.batch=10"]
    )
    made.ingest(manifest.parent / "audio", infant_from="folder")
    return made


@pytest.fixture
def labelled_project(project, manifest):
    """Every test clip has its label, and so has the first clip of each training infant."""
    tested = {
        name for (name,) in sql(project).rows("SELECT name FROM infants WHERE split = 'test'")
    }
    rows = [row for row in read_source(manifest)[0] if row.infant in tested or row.path.stem == "0"]
    project.ingest(
        write_manifest(
            project.folder.parent / "some.csv", [(r.path, r.infant, r.label) for r in rows]
        )
    )
    return project


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command in this process.

    Returns its JSON, its text, or with `fails` its error message.
    """

    def run(*words, fails=False):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["cryloop", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        assert bool(stopped.value.code) == fails, stopped.value.code
        out = capsys.readouterr().out
        return stopped.value.code if fails else json.loads(out) if "--json" in words else out

    return run


@pytest.fixture(scope="session")
def real_cache(tmp_path_factory):
    """Studies of the real cries share their vectors."""
    return tmp_path_factory.mktemp("real")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    from cryloop_labeling.studio.server import reach

    with reach(tmp_path_factory.mktemp("studio"), StudioSettings(port=free_port())) as (_, started):
        yield started


@pytest.fixture(scope="session")
def postgres():
    """The port of a PostgreSQL cluster of the tests' own."""
    from tests.support.postgres import cluster, postgres_programs

    if not postgres_programs():
        lacking("Debian's package postgresql")
    with cluster() as port:
        yield port


@pytest.fixture
def sound_card(tmp_path):
    """The environment in which a program's default microphone hears its default speaker."""
    from tests.support.sound_card import virtual_sound_card

    if not (shutil.which("pulseaudio") and shutil.which("pacat")):
        lacking("Debian's packages pulseaudio, pulseaudio-utils and libasound2-plugins")
    with virtual_sound_card(tmp_path / "sound") as environment:
        yield environment


@pytest.fixture
def connect(server, monkeypatch):
    from cryloop_labeling.studio.annotator import StudioAnnotator
    from cryloop_labeling.studio.client import Client
    from cryloop_labeling.studio.server import TOKEN_VARIABLE

    server.ensure_running()
    monkeypatch.setenv(TOKEN_VARIABLE, server.access.token)

    def connected(project, *overrides):
        project = Project(project.folder, overrides=[f"studio.url={server.access.url}", *overrides])
        return project, StudioAnnotator(
            Client(server.access), project.store, project.settings, "test"
        )

    return connected
