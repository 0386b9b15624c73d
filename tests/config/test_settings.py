"""Reading and writing settings files."""

import re

import pytest

from cryloop import UserError
from cryloop_platform.config.loading import commented_yaml, load_settings, preset_names
from cryloop_platform.config.settings import Settings


@pytest.mark.parametrize("preset", preset_names())
def test_the_commented_file_reads_back_the_same(tmp_path, preset):
    settings = load_settings(None, preset, ["classes=[no, 007, é: x]".replace("é: x", "'é: x'")])
    (path := tmp_path / "cryloop.yaml").write_text(commented_yaml(settings))
    assert load_settings(path) == settings and settings.classes == ["no", "007", "é: x"]
    path.write_text(re.sub(r"(?m)^( *)# ", r"\1", commented_yaml(Settings())))
    assert load_settings(path) == Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 10_000, "nest 10 deep"),
        ("a: &x [1]\nb: *x", "aliases"),
        ("#" * 2**21, "limit of 1 MiB"),
        ("a: b: c", "line 1"),
        ("extends: light-cn", "light-cnn"),
    ],
    ids=range(5),
)
def test_settings_past_a_limit_are_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_settings(tmp_path / "a.yaml")


def test_a_grid_takes_numbers_in_every_notation():
    grid = load_settings(overrides=["model.grid={gamma: [1e-3, 2E2, .5, -1, scale]}"]).model.grid
    assert grid["gamma"] == [0.001, 200, 0.5, -1, "scale"]
    assert [type(value) for value in grid["gamma"]] == [float, float, float, int, str]
