"""More processes and more nodes give what one process gives."""

import csv
import shutil
import sys
import time

import numpy as np
import pytest

from cryloop import Project, simulate, tune
from cryloop.models.registry import make_model
from cryloop_platform.config.loading import load_settings
from cryloop_platform.embedding.cached import embeddings
from cryloop_platform.system.cluster import map_jobs
from tests.support.networks import without_dropout
from tests.support.processes import as_flags
from tests.support.projects import training_rows


@pytest.mark.parametrize("preset", ["fusion-input", "wav2vec2-linear"])
def test_two_ddp_processes_match_one(labelled_project, tiny_encoders, tmp_path, preset):
    """With no dropout, which each process draws for itself."""
    checkpoint = without_dropout(tiny_encoders["wav2vec2"], tmp_path / "weights")
    shared = [
        "training.epochs=3",
        "training.batch=7",
        "training.rate=1e-3",
        "training.precision=float32",
        "model.features=[gfcc]",
        f"model.checkpoint={checkpoint}",
    ]
    rows, proba = training_rows(labelled_project), []
    for changed in ("training.processes=1", "training.processes=2", "training.rate=1e-9"):
        model = make_model(load_settings(None, preset, [*shared, changed]), 3)
        model.fit(rows)
        proba.append(model.predict_proba(rows.corpus))
    assert np.abs(proba[0] - proba[1]).max() < 2e-3 and np.abs(proba[0] - proba[2]).max() > 0.02


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        # Or Ray swaps 127.0.0.1 for the machine's address.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_health_check_period_ms", "500")
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        # Even with the dashboard and usage statistics off, this process would ask the clouds'
        # metadata addresses.
        patch.setattr(Node, "start_api_server", lambda *_, **__: None)
        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
        nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
        try:
            assert nodes.address.startswith("127.0.0.1:")
            yield nodes, nodes.add_node(**node)
        finally:
            nodes.shutdown()


def test_embedding_and_tuning_on_two_nodes(cluster, project, manifest, quick, tmp_path, cli):
    address = cluster[0].address

    def meet(job):
        """A node has one CPU, so two jobs that wait for each other must be on both."""
        (tmp_path / f"{job}.here").touch()
        deadline = time.monotonic() + 120
        while len(list(tmp_path.glob("*.here"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        return sys.modules["ray"].get_runtime_context().get_node_id()

    assert len(set(map_jobs(meet, range(2), address))) == 2
    assert cli("embed", "--ray", address, "-p", project.folder, "--json") == {
        "embedded": 160,
        "cached": 0,
    }
    assert Project(project.folder).embed()["cached"] == 160
    on_cluster = embeddings(project.corpus(), project.settings.encoder)
    shutil.rmtree(project.cache)
    assert np.allclose(
        on_cluster, embeddings(project.corpus(), project.settings.encoder), atol=0.02
    )
    search = [*quick, "search.pseudo.method=[none, adaptive, default]"]
    assert cli(
        "tune", manifest, "--ray", address, "--out", tmp_path, *as_flags(search), "--json"
    ) == tune(manifest, out=tmp_path, overrides=search)


def test_a_simulation_outlives_a_node(cluster, manifest, quick, tmp_path, monkeypatch):
    from cryloop.studies import simulation

    nodes, second = cluster

    def stop_a_node_midway(results, *_):
        yield next(results)
        nodes.remove_node(second, allow_graceful=False)
        yield from results

    curves = []
    for address in (None, nodes.address):
        simulate(manifest, seeds=5, budget=60, out=tmp_path, overrides=quick, ray=address)
        curves.append(list(csv.reader((tmp_path / "curves.csv").read_text().splitlines())))
        monkeypatch.setattr(simulation, "track", stop_a_node_midway)
    assert curves[0] == curves[1]
    assert len(curves[0]) == 1 + 5 * 4 * 6  # a header, and seeds by arms by steps
    assert not second.any_processes_alive()
