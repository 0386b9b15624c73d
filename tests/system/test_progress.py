"""Where notices go. Each case is a new program, because logging is set up once in a process."""

import subprocess
import sys

import pytest

NOTICES = """
from cryloop_platform.system.progress import log_to_console_only, say, warn
{after}
say("100% of [red]")
warn("trouble")
"""
SETS_UP_LOGGING = "logging.basicConfig(format='%(name)s %(levelname)s %(message)s')"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "", ["100% of [red]", "trouble"]),
        ("", SETS_UP_LOGGING, ["cryloop INFO 100% of [red]", "cryloop WARNING trouble"]),
        ("logging.getLogger('cryloop').setLevel('WARNING')", "", ["trouble"]),
        ("logging.getLogger('cryloop').addHandler(logging.NullHandler())", "", []),
        (SETS_UP_LOGGING, "log_to_console_only()", ["100% of [red]", "trouble"]),
    ],
    ids=["plain script", "root handler", "own level", "own handler", "command line"],
)
def test_a_notice_appears_once_and_where_the_program_wants_it(before, after, expected):
    script = f"import logging\n{before}\n{NOTICES.format(after=after)}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr.splitlines()) == ("", expected)
