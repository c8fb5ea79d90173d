"""Kernels are kept on disk where that is possible, and run where it is not."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

KERNEL = """
from pipeline.compiled import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


def run_twice(folder, home):
    (folder / "kernel.py").write_text(KERNEL)
    env = {
        name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    command = [sys.executable, folder / "kernel.py"]
    return [subprocess.check_output(command, env=env | {"HOME": str(home)}, text=True) for _ in range(2)]


@pytest.mark.slow
def test_a_kernel_is_compiled_once(tmp_path):
    assert run_twice(tmp_path, tmp_path) == ["42 0\n", "42 1\n"]


@pytest.mark.slow
def test_with_nowhere_to_write_it_is_compiled_at_every_start(tmp_path):
    # A file in a folder's place stops root too, which permissions would not.
    (blocked := tmp_path / "__pycache__").touch()
    assert run_twice(tmp_path, blocked) == ["42 0\n", "42 0\n"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "name"),
    [("from .settings import FACTOR", "FACTOR"), ("from . import settings", "settings.FACTOR")],
)
def test_an_edit_to_what_a_kernel_imports_compiles_it_again(tmp_path, line, name):
    (package := tmp_path / "package").mkdir()
    (package / "kernel.py").write_text(line + KERNEL.replace("2 * x", f"{name} * x"))
    (package / "settings.py").write_text("from .deeper import FACTOR")
    printed = []
    for factor in (2, 2, 10):
        (package / "deeper.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "-m", "package.kernel"]
        printed.append(subprocess.check_output(command, cwd=tmp_path, text=True))
    assert printed == ["42 0\n", "42 1\n", "210 0\n"]


ENGINE = """
import json
from pipeline.engine import Engine
from pipeline.records import HOUR
from pipeline.settings import Settings
from tests.engine.homes import START, columns, readings

table = {name: columns(2)[name][:230] for name in ("lounge_temperature", "fridge_power", "hall_motion")}
table["lounge_temperature"][200:] += 20
stream, engine = readings(table), Engine(Settings(model={"representatives": 8}))
for number, reading in enumerate(stream):
    reading.time = START + number * HOUR
outputs = [engine.process(stream[:220]), *(engine.process([each]) for each in stream[220:])]
print(json.dumps([
    [event.log_density for output in outputs for event in output.density][100:],
    [(event.seq, event.variables[0].name) for output in outputs for event in output.anomalies],
    [event.p_value is not None for output in outputs for event in output.shifts],
]))
"""


@pytest.mark.slow
def test_the_engine_gives_the_same_as_plain_python():
    def results(disabled):
        env = os.environ | {"NUMBA_DISABLE_JIT": disabled}
        return json.loads(subprocess.check_output([sys.executable, "-c", ENGINE], env=env))

    (densities, incidents, tested), plain = results("0"), results("1")
    assert np.median(abs(np.subtract(plain[0], densities))) < 0.01
    assert plain[1:] == [incidents, tested]
    assert incidents
    assert any(tested)
