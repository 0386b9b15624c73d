import pytest

from tests.support.tracking import only_server


@pytest.fixture
def wandb(monkeypatch, tmp_path):
    with only_server(monkeypatch, tmp_path) as server:
        yield server
