"""What sequential and tree RAAMs share: two kinds of unit, and two rules of training."""

import abc
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from jaxdr.core import checks, driver, printing
from jaxdr.core.variants import Variants
from jaxdr.networks.raam import vocabulary

MAX_HIDDEN = 2**13


class Units(NamedTuple):
    """What the units of a network compute.

    Attributes:
        squash: The activation of the units of a code.
        output: `(net input, axis) -> activity` of the units that name a symbol.
        error: `(net input, one-hot target, axis) -> error` of each of those units.
    """

    squash: Callable[[Array], Array]
    output: Callable[[Array, int], Array]
    error: Callable[[Array, Array, int], Array]


class Rule(NamedTuple):
    """How the error of a structure reaches the weights.

    Attributes:
        hold: What is done to a part's code, as the encoder's input and as the decoder's target.
        source: `(encoded, decoded) -> code`: which of a part's two codes is decoded further.
    """

    hold: Callable[[Array], Array]
    source: Callable[[Array, Array], Array]


def _cross_entropy(net: Array, target: Array, axis: int) -> Array:
    return -target * jax.nn.log_softmax(net, axis)


def _logistic(net: Array, axis: int = -1) -> Array:
    return jax.nn.sigmoid(net)


def _squared_error(net: Array, target: Array, axis: int) -> Array:
    return (jax.nn.sigmoid(net) - target) ** 2


def _encoded(encoded: Array, decoded: Array) -> Array:
    return encoded


def _decoded(encoded: Array, decoded: Array) -> Array:
    return decoded


TANH = Units(jnp.tanh, jax.nn.softmax, _cross_entropy)
"""Codes between -1 and 1; a softmax over the symbols, with cross-entropy."""

LOGISTIC = Units(_logistic, _logistic, _squared_error)
"""The original: every unit between 0 and 1, with squared error."""

THROUGH_STRUCTURE = Rule(jnp.asarray, _decoded)
"""Encode the whole structure, decode it from its code alone, and backpropagate through both."""

MOVING_TARGET = Rule(lax.stop_gradient, _encoded)
"""The original: each node is an auto-association of its parts' present codes, taken as given."""

UNITS = Variants[Units]("units", {"tanh": TANH, "logistic": LOGISTIC}, Units)
RULES = Variants[Rule](
    "rule", {"through-structure": THROUGH_STRUCTURE, "moving-target": MOVING_TARGET}, Rule
)


@printing.readable()
class Decoded(NamedTuple):
    """What each code holds. `raam.spell` turns it into text.

    Attributes:
        symbols: Laid out as in `Sequences` or `Trees`.
        confidence: The lowest activity of a winning output unit along the way.
        status: CONVERGED when every branch met its terminal test, LIMIT when one was still going
            at the limit of depth or size, NON_FINITE for a code with NaN or infinity.
    """

    symbols: Int[Array, "... symbols"]
    confidence: Float[Array, "..."]
    status: Int[Array, "..."]


class RAAM(nnx.Module):
    """An encoder that compresses parts into one code, and a decoder that takes it apart again.

    Attributes:
        words: The vocabulary.
        hidden: The length of a code.
        units: What the units compute.

    References:
        Pollack (1990), Recursive distributed representations.
    """

    def __init__(self, words: Iterable[str], hidden: int, units: Units) -> None:
        self.words: tuple[str, ...] = nnx.static(vocabulary.checked(words))
        self.hidden = checks.count("hidden", hidden, most=MAX_HIDDEN)
        self.units: Units = nnx.static(units)

    @abc.abstractmethod
    def read(self, items: Any, places: Sequence[str] | None = None) -> Any:
        """Text, lists or numbered structures as `Sequences` or `Trees` in this model's words."""

    @abc.abstractmethod
    def write(self, symbols: Int[Array, "rows symbols"]) -> list[str]:
        """Rows of symbols as text."""

    @abc.abstractmethod
    def error(self, batch: PyTree, rule: Rule) -> tuple[Array, Array]:
        """The errors of the decoded symbols and of the decoded codes, for the mean structure."""

    @abc.abstractmethod
    def encode(self, data: Any) -> Float[Array, "structures hidden"]:
        """The code of each structure."""

    @abc.abstractmethod
    def decoding(self, max_depth: int, max_nodes: int) -> tuple[driver.Dynamics, int]:
        """Decoding as a loop whose readout is (symbols, confidence), and its most steps."""

    def winner(self, net: Float[Array, "... symbols"]) -> tuple[Array, Array]:
        """The symbol whose unit is most active, and that activity."""
        return net.argmax(-1).astype(jnp.int32), self.units.output(net, -1).max(-1)


def orthogonal(key: Array, rows: int, columns: int) -> Float[Array, "rows columns"]:
    """Random orthonormal columns."""
    # Under `vmap` one after another: programs with a batched QR cannot run side by side.
    return jax.custom_batching.sequential_vmap(
        lambda key: jax.random.orthogonal(key, rows, m=columns, dtype=jnp.float32)
    )(key)
