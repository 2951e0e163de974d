import os
import subprocess
import sys

import pytest

from ion_tui.cli import load_command

SHOW_LIMITS = """
import sys
from ion_tui.cli import ion
try:
    ion.main(sys.argv[1:])
except SystemExit as exit:
    assert not exit.code
from ion_engine.runtime.executors import thread_count
import {library}
print(thread_count(None), {library}.{count}())
"""
COMMANDS = "tokenize default iterate extend encode stats compare benchmark trial advise clean export"


@pytest.mark.parametrize("name", COMMANDS.split())
def test_a_command_that_uses_several_cores_takes_threads(name):
    assert any("--threads" in parameter.opts for parameter in load_command(name).params)


@pytest.mark.parametrize(
    ("library", "count"),
    [("pyarrow", "cpu_count"), pytest.param("torch", "get_num_threads", marks=pytest.mark.training)],
)
def test_the_limit_holds_for_ion_and_its_libraries(tokenizer_file, library, count):
    code = SHOW_LIMITS.format(library=library, count=count)
    command = [sys.executable, "-c", code, "stats", "-t", tokenizer_file, "--threads", "1"]
    shown = subprocess.check_output(command, text=True, env=os.environ | {"OMP_NUM_THREADS": "2"})
    assert shown.splitlines()[-1] == "1 1"
