"""Hopfield networks with Hebb's rule, in the limit of many units. Load is patterns per unit.

The replica-symmetric solution has three equations, for the overlap m, the frozen share q and the
crosstalk σ², with z a standard Gaussian:

    m = <tanh((m + σ z) / T)>,  q = <tanh²((m + σ z) / T)>,  σ² = load q / (1 - (1 - q) / T)².

Given σ the first two stand alone, and the third then gives the load. So the solutions form one
curve, which is followed in σ.

References:
    Amit, Gutfreund and Sompolinsky (1987), Statistical mechanics of neural networks near
    saturation. Gardner (1988), The space of interactions in neural network models.
"""

import functools
import math

import numpy as np
from scipy import optimize, special

_NODES = np.linspace(-16, 16, 257)
_GAUSSIAN = special.softmax(-(_NODES**2) / 2)
_LOGISTIC = special.softmax(-2 * np.log(np.cosh(_NODES)))
_SMALL = 1e-6


def one_step_error(load: float) -> float:
    """The probability that a unit of a stored pattern is wrong after one update.

    Example:
        >>> round(one_step_error(0.138), 4)
        0.0036
    """
    return float(special.ndtr(-(_at_least("load", load) ** -0.5))) if load else 0.0


def perfect_capacity(units: int) -> float:
    """The patterns up to which one of them is likely to have no wrong unit: N / (2 ln N)."""
    return units / (2 * math.log(_at_least("units", units, 2)))


def storkey_capacity(units: int) -> float:
    """The same for Storkey's rule: N / √(2 ln N)."""
    return math.sqrt(units * perfect_capacity(units))


def retrieval_overlap(load: float, temperature: float = 0.0) -> float:
    """The overlap of a retrieval state with its pattern, or 0 where there is none."""
    if _at_least("load", load) > critical_load(temperature) or temperature >= 1:
        return 0.0
    spread = _SMALL
    if load > _load(spread, temperature):
        top = _turning_point(temperature)
        spread = optimize.brentq(lambda s: _load(s, temperature) - load, _SMALL, top)
    return _overlap(spread, temperature)


def critical_load(temperature: float = 0.0) -> float:
    """The largest load at which patterns are retrieved.

    Example:
        >>> round(critical_load(), 6)
        0.137906
    """
    if _at_least("temperature", temperature) >= 1:
        return 0.0
    return _load(_turning_point(temperature), temperature)


@functools.cache
def retrieval_temperature(load: float) -> float:
    """The highest temperature at which patterns are retrieved; NaN beyond the critical load."""
    if _at_least("load", load) > critical_load():
        return math.nan
    return optimize.brentq(lambda t: critical_load(t) - load, 0, 1, xtol=1e-6) if load else 1.0


def glass_temperature(load: float) -> float:
    """The temperature below which the network freezes, whether on a pattern or not."""
    return 1 + math.sqrt(_at_least("load", load))


def ground_state_load() -> float:
    """The load below which the patterns lie lower than the spin-glass states: 0.0519."""

    def advantage(spread: float) -> float:
        load, overlap = _load(spread, 0), _overlap(spread, 0)
        retrieval = (load - overlap**2 - spread**2) / 2
        return retrieval + 1 / math.pi + math.sqrt(2 * load / math.pi)

    return _load(optimize.brentq(advantage, 0.01, _turning_point(0)), 0)


def mixture_overlap(temperature: float = 0.0) -> float:
    """The overlap of a mixture of three patterns with each of them, at a load near 0."""
    if _at_least("temperature", temperature) >= 1 - _SMALL:
        return 0.0
    beta = 1 / max(temperature, _SMALL)
    return optimize.brentq(
        lambda m: (math.tanh(3 * beta * m) + math.tanh(beta * m)) / 4 - m, _SMALL, 1
    )


def mixture_temperature() -> float:
    """The temperature above which mixtures of three patterns are unstable: 0.46."""

    def weakest_mode(temperature: float) -> float:
        return temperature - 1 + math.tanh(mixture_overlap(temperature) / temperature) ** 2

    return optimize.brentq(weakest_mode, 0.2, 0.7)


def gardner_load(margin: float = 0.0) -> float:
    """The largest load that any weights can store with this margin.

    It allows asymmetric weights, so it bounds symmetric ones from above.

    Example:
        >>> gardner_load(0)
        2.0
    """
    below = special.ndtr(_at_least("margin", margin))
    return float(1 / ((1 + margin**2) * below + margin * _density(margin)))


def _averages(overlap: float, spread: float, temperature: float) -> tuple[float, float]:
    """<tanh> and the response (1 - q) / T, summed over the narrower of the two kinds of noise."""
    if temperature < spread:
        fields = (overlap + temperature * _NODES) / spread
        return _LOGISTIC @ special.erf(fields / 2**0.5), _LOGISTIC @ _density(fields) * 2 / spread
    means = np.tanh((overlap + spread * _NODES) / temperature)
    return _GAUSSIAN @ means, (1 - _GAUSSIAN @ means**2) / temperature


def _overlap(spread: float, temperature: float) -> float:
    def excess(overlap: float) -> float:
        return _averages(overlap, spread, temperature)[0] - overlap

    return min(optimize.brentq(excess, _SMALL, 2), 1.0) if excess(_SMALL) > 0 else 0.0


def _load(spread: float, temperature: float) -> float:
    overlap = _overlap(spread, temperature)
    response = _averages(overlap, spread, temperature)[1]
    return float((spread * (1 - response)) ** 2 / (1 - temperature * response)) if overlap else 0.0


@functools.cache
def _turning_point(temperature: float) -> float:
    """The crosstalk at the critical load. Beyond √(1 - T) no overlap is left."""
    bounds = _SMALL, math.sqrt(1 - temperature)
    return optimize.minimize_scalar(
        lambda spread: -_load(spread, temperature), bounds=bounds, options={"xatol": 1e-9}
    ).x


def _density(x: np.ndarray | float) -> np.ndarray | float:
    return np.exp(-np.square(x) / 2) / math.sqrt(2 * math.pi)


def _at_least(name: str, value: float, least: float = 0) -> float:
    if not value >= least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return value
