"""Whether a match is beyond chance, for the codebook that was given.

An unrelated query is an independent vector of the same kind as the items, and a sample of them
shows what kind that is. If they look like the space's random vectors, `space.chance` decides.
If not, there is doubt, and a match must also pass `Kind.judge`.
"""

import functools
import math
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxdr._kernels.sums import fetch
from jaxdr.core import checks
from jaxdr.core.errors import InputWarning
from jaxdr.vsa import elementwise
from jaxdr.vsa.kinds import Kind
from jaxdr.vsa.space import DRAWN, Space, Vectors

SAMPLE = 32
_MOST_KNOWN = 1000

# What `looks_random` has found, by the identity of an array and by the content of its sample.
_known: dict[tuple, bool] = {}


class Chance(NamedTuple):
    """What a match has to beat.

    Attributes:
        level: The similarity that the space's random vectors stay below.
        surprise: log(candidates / false alarm rate).
        doubt: Whether the items are unlike random ones. None if they are known to be like them,
            which leaves the further tests out of a compiled program.
    """

    level: Any
    surprise: Any
    doubt: Any


def of(space: Space, candidates: int, false_alarm: float, random: Sequence[Any]) -> Chance:
    """The chance in a search among so many candidates, given `looks_random` of each codebook."""
    level = space.chance(candidates, false_alarm)
    if level > 1:
        rates = (10.0**-power for power in range(int(-math.log10(false_alarm)), 0, -1))
        least = next((rate for rate in rates if space.chance(candidates, rate) <= 1), None)
        warnings.warn(
            f"nothing can be found: among {candidates:,} candidates in {space} even an exact match "
            f"is too likely for false_alarm={false_alarm:g}; use longer vectors"
            + (f", or false_alarm={least:g}" if least else ""),
            InputWarning,
            skip_file_prefixes=(__file__.rpartition("vsa")[0],),
        )
    doubt = None if all(flag is True for flag in random) else ~jnp.array(random).all()
    return Chance(level, math.log(candidates) - math.log(false_alarm), doubt)


@functools.lru_cache(256)
def sample(count: int) -> np.ndarray:
    """The rows that stand for a codebook. Golden-ratio steps avoid any period in its order."""
    steps = np.arange(min(count, SAMPLE))
    rows = steps * count // len(steps) if count <= 2 * SAMPLE else steps * 0.6180339887 % 1 * count
    return rows.astype(np.int32)


@jax.jit(static_argnums=0)
def embed(space: Space, vectors: Vectors) -> Float[Array, "... width"]:
    """The form in which `Kind` takes vectors."""
    return lax.stop_gradient(space.embed(vectors).astype(jnp.float32))


def looks_random(space: Space, name: str, codebook: Vectors, form: Callable = embed) -> Any:
    """Whether the items are like the space's random vectors: a `bool`, unless they are traced.

    NumPy decides, once for each array, so that random codebooks compile and run nothing more.

    Args:
        space: The space of the items.
        name: What to call them, should they be refused for being in the wrong alphabet.
        codebook: Shape (..., items, dim); leading axes hold several codebooks.
        form: `(space, items) -> the real vectors that a search compares`.
    """
    if (random := _known.get(key := (space, form, id(codebook)))) is not None:
        return random
    if (space, id(codebook)) in DRAWN:
        return True
    places = sample(codebook.shape[-2])
    if not checks.is_concrete(codebook):
        return _traced(space, form, codebook[..., places, :])
    rows = fetch(codebook, places)
    digest = rows[..., 0, :].tobytes() + rows.sum(-2, rows.dtype).tobytes()
    content = space, form, rows.shape, rows.dtype, hash(digest)
    if (random := _known.get(content)) is None:
        if len(_known) > _MOST_KNOWN:
            _known.clear()
        with jax.core.eval_context(), np.errstate(all="ignore"):
            random = _known[content] = bool(Kind(space, np.asarray(form(space, rows))).random.all())
    if not random:
        elementwise.refuse_misread(space, name, codebook)
    if isinstance(codebook, jax.Array):  # NumPy's arrays can change.
        _known[key] = random
        weakref.finalize(codebook, _known.pop, key, None)
    return random


def in_doubt[T](doubt: Bool[Array, ""], revise: Callable[[], T], usual: T) -> T:
    """`revise()` in case of doubt, and else `usual`."""
    # Unlike `cond`, a loop of no steps costs nothing under `vmap`.
    return lax.while_loop(lambda x: x[0], lambda _: (jnp.array(False), revise()), (doubt, usual))[1]


@jax.jit(static_argnums=(0, 1))
def _traced(space: Space, form: Callable, rows: Vectors) -> Bool[Array, ""]:
    return Kind(space, form(space, rows)).random.all()
