"""What a run shares: one broker, the compiled kernels, and the order in which the tests are handed out."""

import gc
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest

from deploy.local.kafka import LocalKafka
from tests.support import need

# The tests already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Or every process of a run would parse the product and the tests anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# A console or an archive that is given no folder would write to the user's own.
_DATA = TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = _DATA.name

SHARED_BROKER = "TESTS_KAFKA_BROKER"
# A test that uses one of these fixtures is marked `server`, and `make quick` leaves it out.
SERVER_FIXTURES = {"java", "browser", "mosquitto", "stack"}


def start_broker(folder):
    quick = {"group.min.session.timeout.ms": 1000, "log.cleaner.backoff.ms": 500}
    return LocalKafka(Path(folder), properties=quick)


def pytest_xdist_auto_num_workers(config):
    """A test with servers waits for about two thirds of its time, so a core has room for three."""
    cores = os.cpu_count() or 1
    return min(cores if wants_no_server(config) else 3 * cores, 8)


def pytest_make_parametrize_id(val, argname):
    """Every process must give a test the same name, and gzipped bytes hold the time."""
    return argname if isinstance(val, bytes) else None


def wants_no_server(config):
    return "not server" in config.getoption("markexpr")


def pytest_xdist_setupnodes(config):
    """Runs once, before the processes of a parallel run start, so that they do none of this each."""
    from pipeline.engine import compile_kernels

    compile_kernels()
    if not wants_no_server(config) and shutil.which("java") and shutil.which("mvn"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        broker = stack.enter_context(start_broker(stack.enter_context(TemporaryDirectory())))
        os.environ[SHARED_BROKER] = broker.address


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(getattr(item, "fixturenames", ())):
            item.add_marker("server")
        if getattr(getattr(item, "obj", None), "is_hypothesis_test", False):
            item.add_marker("slow")
        fixtures = getattr(item, "_fixtureinfo", None)
        if fixtures and any(found[-1].scope == "module" for found in fixtures.name2fixturedefs.values()):
            # One process takes them all, and so builds the module's fixtures once.
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))
    items.sort(key=turn)


def turn(item):
    """The tests that wait come first, so that others can fill the cores meanwhile, and short ones last."""
    server, whole_module, slow = (bool(item.get_closest_marker(m)) for m in ("server", "xdist_group", "slow"))
    return not server, not whole_module, not (whole_module or slow)


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests stay to the end, and need not be searched again


def pytest_runtest_setup(item):
    """Garbage is seldom looked for, as in the command, unless it may hold a client's sockets."""
    gc.set_threshold(700 if item.get_closest_marker("server") else 100_000)


@pytest.fixture(scope="session")
def java():
    need("java", "Apache Kafka")
    need("mvn", "Apache Kafka")


@pytest.fixture(scope="session")
def kafka(java, tmp_path_factory):
    """The run's broker. A test that stops or reconfigures a broker starts its own."""
    with ExitStack() as stack:
        address = os.environ.get(SHARED_BROKER)
        address = address or stack.enter_context(start_broker(tmp_path_factory.mktemp("kafka"))).address
        yield SimpleNamespace(address=address, port=int(address.rpartition(":")[2]))
