"""exp and log on float64 `Lanes`, to about 1e-14. LLVM would call libm lane by lane."""

from math import factorial, log, sqrt

from rase_builtins.kernels.jit import subroutine
from rase_builtins.kernels.simd import Lanes, maximum, or_bits, shift_bits, splat, where_less

_LN2 = log(2)
_SQRT2 = sqrt(2)
_TWO_52 = 2.0**52  # added to a small number, it leaves the nearest integer in the low bits
_EXP_SERIES = tuple(1 / factorial(power) for power in range(11, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(17, 0, -2))


@subroutine
def exp_of_negative(x: Lanes) -> Lanes:
    """Return exp(x) for x <= 0, which is 0 below -700."""
    biased = maximum(x, -700.0) * (1 / _LN2) + (_TWO_52 + 1023)
    rest = x - (biased - (_TWO_52 + 1023)) * _LN2
    series = splat(0.0)
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return where_less(x, -700.0, 0.0, series * shift_bits(biased, 52))


@subroutine
def log_of_positive(x: Lanes) -> Lanes:
    """Return log(x) for finite x > 0."""
    exponent = or_bits(shift_bits(x, -52), _TWO_52) - (_TWO_52 + 1023)
    mantissa = or_bits(shift_bits(shift_bits(x, 12), -12), 1.0)
    halved = where_less(_SQRT2, mantissa, 1.0, 0.0)
    mantissa *= 1.0 - 0.5 * halved
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = splat(0.0)
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return series * ratio + (exponent + halved) * _LN2
