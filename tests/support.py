import os
import shutil

import pytest


def need(program, what):
    """The program's path. Without it, the test is left out with a plain reason, but never in CI."""
    path = shutil.which(program)
    if not path:
        reason = f"`{program}` is not installed, so the tests of {what} are left out"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return path
