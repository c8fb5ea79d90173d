"""Logarithms, exponentials and maxima that vectorise, and repeatable coin tosses.

The C library's `log` and `exp` are called one number at a time, which would cost more than all the rest.
"""

import numpy as np

from pipeline.compiled import inlined

single = np.float32
# An index of this type is not checked for counting from the end.
unsigned = np.uint64
# The rank of minus infinity.
LOWEST_RANK = np.int32(-0x7F800000)


@inlined
def quick_log(x: np.float32) -> np.float32:
    """The logarithm of a positive, finite number, to single precision."""
    bits = single(x).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    near_one = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)
    s = (near_one - single(1)) / (near_one + single(1))
    t = s * s
    series = single(2) + t * (single(2 / 3) + t * (single(2 / 5) + t * single(2 / 7)))
    return single(exponent) * single(np.log(2)) + s * series


@inlined
def quick_exp(x: np.float32) -> np.float32:
    """The exponential of `x`, which is first held within ±50, to five digits."""
    binary = min(max(x, single(-50)), single(50)) * single(1 / np.log(2))
    whole = np.floor(binary + single(0.5))
    r = (binary - whole) * single(np.log(2))
    tail = single(1 / 6) + r * (single(1 / 24) + r * single(1 / 120))
    power = np.int32(np.int32(np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)
    return power * (single(1) + r * (single(1) + r * (single(1 / 2) + r * tail)))


@inlined
def rank_of(x: np.float32) -> np.int32:
    """A whole number that sorts as `x` does, with NaN lowest. Only a maximum of whole numbers vectorises."""
    bits = single(x if x == x else single(-np.inf)).view(np.int32)
    return np.int32(np.int32(-0x80000000) - bits) if bits < 0 else bits


@inlined
def ranked(rank: np.int32) -> np.float32:
    """The number that has this rank."""
    return np.int32(np.int32(-0x80000000) - rank if rank < 0 else rank).view(np.float32)


@inlined
def toss(instance: int, turn: int) -> float:
    """A number in [0, 1) that looks random and depends only on the arguments."""
    mixed = np.uint64(instance * 1024 + turn + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return float((mixed ^ (mixed >> np.uint64(29))) >> np.uint64(11)) / 2.0**53
