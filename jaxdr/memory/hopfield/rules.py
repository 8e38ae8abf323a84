"""Storage rules: functions from rows of ±1 to `Weights`, or to a plain matrix.

A row of zeros is padding and stores nothing.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from jaxdr import train
from jaxdr.core import bounded, dot, driver, pytree, static
from jaxdr.memory import states
from jaxdr.memory.hopfield.network import Hopfield
from jaxdr.memory.hopfield.settling import settle
from jaxdr.memory.hopfield.weights import Weights, factored, hollow, matrix
from jaxdr.memory.states import Patterns

# Well above the rounding of an orthonormal basis in float32, and well below a field of about 1.
_FLOAT_TIE = 2.0**-14
_SMALLEST_SINGULAR_VALUE = 1e-5


def hebb(patterns: Patterns) -> Weights:
    """Store each pattern as an outer product: w_ij = Σ x_i x_j / N, without self-connections.

    Random patterns are recalled up to about 0.138 per unit; correlated ones far fewer. Fields are
    whole numbers, computed through the patterns and not through an N×N matrix.

    Args:
        patterns: Rows of +1 and -1.

    Returns:
        The weights, for `store`.

    Example:
        >>> (2 * memory.hopfield.store([[1, -1]], hebb).weights).tolist()
        [[0.0, -1.0], [-1.0, 0.0]]

    References:
        Hopfield (1982), Neural networks and physical systems with emergent collective
        computational abilities.
    """
    return factored(patterns, divisor=patterns.shape[1])


def covariance(patterns: Patterns) -> Weights:
    """Hebb's rule for biased or sparse patterns, whose units have the mean a.

    The field is W (s - a) + a, with w_ij = Σ (x_i - a)(x_j - a) / N (1 - a²). The sparser the
    patterns, the more are stored.

    References:
        Tsodyks and Feigel'man (1988), The enhanced storage capacity in neural networks with low
        activity level.
    """
    units, used = patterns.shape[1], patterns != 0
    mean = patterns.sum(dtype=jnp.float32) / used.sum(dtype=jnp.float32)
    divisor = jnp.maximum(units * (1 - mean**2), 1)
    weights = factored(jnp.where(used, patterns - mean, 0), divisor, _FLOAT_TIE * divisor)
    return dataclasses.replace(weights, bias=mean * (divisor - weights.inputs(jnp.ones(units))))


@jax.jit
def storkey(patterns: Patterns) -> Weights:
    """Add each outer product less what the weights already say of it.

    N Δw_ij = x_i x_j - x_i h_ji - h_ij x_j, where h_ij is the field of unit i without unit j. The
    rule is local and incremental, and stores about twice as many patterns as Hebb's.

    References:
        Storkey (1997), Increasing the capacity of a Hopfield network without sacrificing
        functionality.
    """
    units = patterns.shape[1]

    def learn(w: Patterns, x: Patterns) -> tuple:
        half = jnp.outer(x, x / 2 - dot(w, x))
        return hollow(w + (half + half.T + 2 * w * x.any()) / units), None

    blank = jnp.zeros((units, units), jnp.float32)
    return matrix(lax.scan(learn, blank, patterns.astype(jnp.float32))[0])


def projection(patterns: Patterns) -> Weights:
    """Project onto the span of the patterns: W = X⁺X, without self-connections.

    Every pattern is a fixed point, however they are correlated. The basins shrink to nothing as
    the number of patterns nears the number of units.

    Args:
        patterns: Rows of +1 and -1.

    Returns:
        The weights, for `store`.

    Example:
        >>> alike = [[1, 1, 1, 1, 1, -1], [1, 1, 1, 1, -1, -1]]
        >>> memory.hopfield.stable(memory.hopfield.store(alike, projection)).tolist()
        [True, True]

    References:
        Personnaz, Guyon and Dreyfus (1985); Kanter and Sompolinsky (1987), Associative recall of
        memory without errors.
    """
    return factored(basis(patterns), tie=_FLOAT_TIE)


@jax.custom_jvp
def basis(rows: Patterns) -> Patterns:
    """Orthonormal rows that span `rows`, and a row of zeros for each that depends on others."""
    return _basis(rows)[0]


@basis.defjvp
def _basis_tangent(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The turn of the span alone. That of the SVD fails where singular values are equal."""
    directions, combinations = _basis(*primals)
    change = dot(combinations, *tangents)
    return directions, change - dot(dot(change, directions.T), directions)


def _basis(rows: Patterns) -> tuple[Array, Array]:
    """The basis, and the matrix that makes it of the rows."""
    columns, sizes, mixtures = jnp.linalg.svd(rows.T.astype(jnp.float32), full_matrices=False)
    kept = sizes > _SMALLEST_SINGULAR_VALUE * sizes[0]
    return (columns * kept).T, mixtures / jnp.where(kept, sizes, jnp.inf)[:, None]


@pytree
class ErrorCorrecting:
    """Apply Hebb's rule to the units that a pattern does not yet hold firmly, until all are held.

    A unit is held when x_i h_i is above `margin` times the length of its weight vector. The weights
    stay symmetric whole numbers. Beyond `theory.hopfield.gardner_load(margin)` no weights will do,
    and the rule stops after `epochs`: `hopfield.stable` then tells which patterns it stored.

    References:
        Diederich and Opper (1987); Gardner (1988), The space of interactions in neural network
        models.
    """

    margin: float = bounded(0.5, 0, 1e6)
    epochs: int = static(default=2000, least=1)

    def __call__(self, patterns: Patterns) -> Weights:
        x = patterns.astype(jnp.float32)

        def correct(w: Array, epoch: Array) -> tuple:
            weak = x * (x * dot(x, w) <= self.margin * jnp.linalg.norm(w, axis=0))
            change = dot(weak.T, x)
            return hollow(w + change + change.T), driver.status_of(converged=~weak.any())

        w = driver.until(correct, jnp.zeros((x.shape[1],) * 2, jnp.float32), self.epochs).value
        return matrix(w, divisor=_mean_field(x, w), exact=True)


@pytree
class ProbabilityFlow:
    """Minimize the flow of probability from the patterns to their neighbours, Σ exp(-x_i h_i).

    The sum is convex, and once it is below 1 every pattern is a strict minimum of the energy. The
    thresholds are learned too.

    References:
        Hillar, Sohl-Dickstein and Koepsell (2012), Efficient and optimal binary Hopfield
        associative memory storage using minimum probability flow.
    """

    rate: float = bounded(1.0, 0, 1e6)
    epochs: int = static(default=500, least=1)

    def __call__(self, patterns: Patterns) -> Weights:
        x, units = patterns.astype(jnp.float32), patterns.shape[1]
        blank = jnp.zeros((units, units), jnp.float32), jnp.zeros(units, jnp.float32)
        optimizer = train.annealed_adam(self.rate / units**0.5, self.epochs)
        # The loss draws nothing, so the key has no effect.
        done = train.fit(
            jax.random.key(0), blank, _log_flow, x, optimizer=optimizer, epochs=self.epochs
        )
        half, bias = done.model
        w = hollow(half + half.T)
        return matrix(w, bias, _mean_field(x, w))


@pytree
class Unlearning:
    """Store by Hebb's rule, then weaken whatever the network settles on from random states.

    Attributes:
        key: Draws the random states.
        amount: The weight of all that is unlearned, as a share of all that was learned. Near 1 it
            erases the patterns too.
        rounds: How often the weights change.
        dreams: The random states of each round.

    References:
        Hopfield, Feinstein and Palmer (1983), 'Unlearning' has a stabilizing effect in collective
        memories.
    """

    key: PRNGKeyArray
    amount: float = bounded(0.7, 0, 1e6)
    rounds: int = static(default=200, least=1)
    dreams: int = static(default=16, least=1)

    def __call__(self, patterns: Patterns) -> Weights:
        learned = hebb(patterns).dense()
        rate = self.amount * patterns.any(-1).sum() / self.rounds
        done = train.fit(
            self.key, learned.values, _depth_of_dreams, jnp.zeros(self.dreams),
            optimizer=train.sgd(rate), epochs=self.rounds,
        )  # fmt: skip
        return matrix(done.model, divisor=learned.divisor)


def _log_flow(key: PRNGKeyArray, model: tuple[Array, Array], x: Array) -> Array:
    half, bias = model
    # The logarithm has the same minimum, and a gradient that does not fade as patterns take hold.
    return jax.nn.logsumexp(-x * (dot(x, hollow(half + half.T)) + bias), where=x != 0)


def _depth_of_dreams(key: PRNGKeyArray, w: Array, dreams: Array) -> Array:
    """The mean of sᵀ W s over end states s, whose gradient is their mean outer product."""
    start_key, order_key = jax.random.split(key)
    starts = states.random_patterns(start_key, len(dreams), len(w))
    net = Hopfield(matrix(jax.lax.stop_gradient(w)), starts[:0])
    ends = settle(order_key, net, starts).state
    return (ends * dot(ends, hollow(w))).sum(-1).mean()


def _mean_field(x: Array, w: Array) -> Array:
    """The divisor that gives the patterns fields of about 1, as Hebb's rule does."""
    mean = jnp.abs(dot(x, w)).sum() / jnp.abs(x).sum()
    return jnp.where(mean > 0, mean, 1)
