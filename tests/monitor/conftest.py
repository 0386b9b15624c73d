import pytest

from tests.support.monitor import loudness_detector, room_in


@pytest.fixture(scope="package")
def detector(tmp_path_factory):
    return loudness_detector(tmp_path_factory.mktemp("detector"))


@pytest.fixture
def room(detector, tmp_path):
    with room_in(tmp_path / "state", detector, "Nursery") as made:
        yield made
