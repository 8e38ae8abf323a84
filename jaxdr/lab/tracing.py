"""Tracing a user's trial: what the traced program holds, and what it hides."""

import contextlib
import functools
import gc
import hashlib
import pickle
import random
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxdr._batching import equations
from jaxdr.core import InputError

# Traces that it takes to see a coin tossed by an unseeded generator fall both ways.
_TOSSES = 20


def fingerprint(traced: jax.stages.Traced) -> str:
    """A hash of a program, with its constants and the names of its results."""
    total = hashlib.sha256(f"{traced.out_tree}{traced.lower().as_text()}".encode())
    # The text leaves out the constants that JAX passes as hidden arguments.
    operands = (each for e in equations(traced.jaxpr) for each in e.invars)
    for value in [*traced.jaxpr.consts, *(each.val for each in operands if hasattr(each, "val"))]:
        is_key = jax.dtypes.issubdtype(jax.typeof(value).dtype, jax.dtypes.prng_key)
        plain = value[...] if isinstance(value, jax.Ref) else value
        total.update(np.asarray(jax.random.key_data(plain) if is_key else plain).tobytes())
    return total.hexdigest()


def opaque(traced: jax.stages.Traced) -> bool:
    """Whether a program's results can depend on code that it does not hold."""
    names = {equation.primitive.name for equation in equations(traced.jaxpr)}
    return any(n == "ffi_call" or n.endswith("callback") for n in names - {"debug_callback"})


class HostRandomness:
    """Refuses a trial that draws from NumPy or Python, since tracing would fix what it drew."""

    def trace(self, trace: Callable[[], jax.stages.Traced]) -> jax.stages.Traced:
        """Call `trace`, and again if it touched a generator: a seeded constant is fine."""
        before = self._states()
        with _noting_entropy() as entropy:
            traced = trace()
        after = self._states()
        if before == after and not entropy:
            return traced
        draws = any(e.primitive.name == "random_bits" for e in equations(traced.jaxpr))
        first = fingerprint(traced)
        for _ in range(1 if draws or not entropy else _TOSSES):
            jax.clear_caches()
            traced = trace()
            if fingerprint(traced) != first or self._states() != after:
                raise InputError(
                    "the study draws from np.random or random, which happens once, when JAX traces "
                    "it, so every trial would get the same numbers. Draw from the key with "
                    "jax.random, or use @lab.study(traceable=False)"
                )
        return traced

    @functools.cached_property
    def _generators(self) -> list[np.random.BitGenerator]:
        kinds = set(np.random.BitGenerator.__subclasses__())
        return [each for each in gc.get_objects() if type(each) in kinds]

    def _states(self) -> bytes:
        return pickle.dumps([random.getstate(), *(each.state for each in self._generators)])


@contextlib.contextmanager
def _noting_entropy() -> Iterator[list[int]]:
    """List the requests for entropy by which NumPy starts a generator that has no seed."""
    module: Any = np.random.bit_generator
    source, requests = module.randbits, []

    def noting(bits: int) -> int:
        requests.append(bits)
        return source(bits)

    module.randbits = noting
    try:
        yield requests
    finally:
        module.randbits = source
