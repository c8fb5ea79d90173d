"""The detector with one of the rules around its model switched off, which the product has no setting for."""

from importlib.util import find_spec, module_from_spec
from unittest.mock import patch

import numba
from numba.extending import register_jitable

RULES = {
    "Glitch": "may_be_glitch",
    "New state": "stays_in_new_state",
    "Long halt": "has_long_halted",
    "The way back": "is_returning",
}


@register_jitable
def _never(*_):
    return False


def without(*rules):
    """A context in which the detector runs a copy of its kernel, compiled with these rules never applying."""
    spec = find_spec("pipeline.detectors.unusual.watch")
    spec.loader.exec_module(copy := module_from_spec(spec))
    for rule in rules:
        setattr(copy, RULES[rule], _never)
    kernel = numba.njit(error_model="numpy", _nrt=False)(copy.watch.__wrapped__)
    return patch("pipeline.detectors.unusual.unusual.watch", kernel)
