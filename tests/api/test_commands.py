"""Every command has its Python call, with the same options, and its entry in the reference."""

import inspect
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import pytest

import cryloop
from cryloop import Project, UserError
from docs import reference

COMMANDS = dict(reference.commands())
# What a call may name an option instead. Those in the plural take a list or a dictionary.
ALSO_CALLED = {
    "column": ["columns"],
    "tier": ["tiers"],
    "preset": ["presets"],
    "sources": ["source"],
    "file": ["example"],
    "folder": ["project"],
    "place": ["folder"],
}


def parameters_of(words):
    """Returns a call's parameters. A method has those of `Project(...)` as well."""
    name, call = reference.call_of(words)
    is_method = name.startswith("Project.") and not inspect.ismethod(call)
    opening = inspect.signature(Project).parameters if is_method else {}
    return {**opening, **inspect.signature(call).parameters}


def plain(default):
    return str(default) if isinstance(default, Path) else default or None


@pytest.mark.parametrize("words", COMMANDS)
def test_a_call_has_its_commands_options_and_defaults(words):
    parameters = parameters_of(words)
    ignored = {"as_json"}
    if words in ("presets", "restore"):  # they take the common options, and use no settings
        ignored |= {"folder", "preset", "overrides"} - parameters.keys()
    for option in COMMANDS[words].params:
        if option.name in ignored:
            continue
        names = [n for n in (option.name, *ALSO_CALLED.get(option.name, ())) if n in parameters]
        assert names, f"The call of `cryloop {words}` lacks the parameter {option.name}."
        default = parameters[names[0]].default
        if option.required:
            continue
        if option.name not in ("folder", "place", "out"):  # in Python, no `out` may mean no file
            assert plain(default) == plain(option.default), option.name


@pytest.mark.parametrize("words", COMMANDS)
def test_a_call_refuses_what_its_command_would(words, tmp_path, monkeypatch):
    """The check comes before any work, so the other arguments need only be of the right type."""
    monkeypatch.chdir(tmp_path)
    _, call = reference.call_of(words)
    own = inspect.signature(call).parameters
    needed = {name: "x" for name, parameter in own.items() if parameter.default is parameter.empty}
    with pytest.raises(UserError, match="Unknown argument 'nonsense'"):
        call(**needed, nonsense=1)
    for option in COMMANDS[words].params:
        for name in {option.name, *ALSO_CALLED.get(option.name, ())} & own.keys():
            if own[name].annotation is Any:  # arrays of all kinds, which their reader checks
                continue
            low, high = option.min, option.max
            wrong = [object(), *([] if low is None else [low - 1]), *([high + 1] if high else [])]
            for value in wrong:
                with pytest.raises(UserError, match=f"^{name} must be"):
                    call(**needed | {name: value})
    assert not list(tmp_path.iterdir())


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "Run: python docs/reference.py"
    for calls in reference.public_calls().values():
        assert [name for name, call in calls.items() if not call.__doc__] == []


def test_the_version_and_the_mark_for_type_checkers(cli):
    assert cli("--version") == f"cryloop {metadata.version('cryloop')}\n"
    assert cryloop.__version__ == metadata.version("cryloop")
    assert {*cryloop.__all__, "__version__"} <= set(dir(cryloop))
    for package in ("cryloop", "cryloop_labeling", "cryloop_platform"):
        assert resources.files(package).joinpath("py.typed").is_file()
