"""Runs programs as forks of one process that has already loaded the libraries and the kernels.

That saves up to four CPU-seconds each. The tests of the containers, the stack and the add-on start afresh.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from deploy.local.process import Server

REDWATCH = [sys.executable, "-m", "pipeline"]

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.preloaded", __name__])


def _run(command, outputs, env):
    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), stream.fileno())
    os.environ.clear()
    os.environ.update(env)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may be running under nohup
    sys.orig_argv = command
    if command[1] == "-m":
        sys.argv = command[2:]
        runpy.run_module(command[2], run_name="__main__")
    else:
        sys.argv = command[1:]
        runpy.run_path(command[1], run_name="__main__")


class Forked:
    """As much of `subprocess.Popen` as the tests use, for `python -m MODULE ...` or `python FILE ...`."""

    def __init__(self, command, stdout, stderr, env=None):
        stdout.touch()
        stderr.touch()
        self.args = list(map(str, command))
        arguments = self.args, (stdout, stderr), dict(os.environ if env is None else env)
        self._process = _CONTEXT.Process(target=_run, args=arguments, daemon=True)
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


class ForkedServer(Server):
    def __init__(self, command, log, env=None):
        self.log, self.process = log, Forked(command, log, log, env)


def run(command, env=None):
    """As `subprocess.run` does, with the output as text."""
    with TemporaryDirectory() as folder:
        stdout, stderr = Path(folder, "stdout"), Path(folder, "stderr")
        process = Forked(command, stdout, stderr, env)
        try:
            status = process.wait(300)
        finally:
            process.kill()
        return subprocess.CompletedProcess(process.args, status, stdout.read_text(), stderr.read_text())
