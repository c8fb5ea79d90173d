"""What the process that programs are forked from does first, so that none of them has to."""

import gc
import inspect
from importlib import import_module

from pipeline.cli import prepare_process
from pipeline.kafka import launch

prepare_process()
for module in ("kafka.archiver", "files.replay", "report", "console.server", "home.service"):
    import_module(f"pipeline.{module}")

launch.compile_kernels()
launch.compile_kernels = lambda _settings: None

# Faust asks this for each agent, and the first answer looks up the file of every module.
inspect.getmodule(inspect.currentframe())

# A worker searches its whole heap for garbage after a recovery, which would copy all that it shares.
gc.freeze()
gc.unfreeze = lambda: None
