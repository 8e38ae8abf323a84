"""A model of what each route costs, and the order in which they are tried.

Times are seconds for one query on one core. They come from sizes alone and never from a clock, so
a search ends in the same place on a busy machine.
"""

import enum
import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxdr._kernels import bits
from jaxdr._kernels.hashing import GROUP, Layout
from jaxdr._kernels.rates import Rates
from jaxdr.core import InputError, checks
from jaxdr.resonator.arguments import default_max_steps, is_graded
from jaxdr.vsa.elementwise import BSC, HLB, MAP, MAPC
from jaxdr.vsa.fhrr import FHRR
from jaxdr.vsa.space import Space

# With this many more equations than unknowns, random codebooks are dependent once in a million.
SPARE_EQUATIONS = 20
MAX_UNKNOWNS = 2**13
# Shares of wrong signs.
NOISE = np.linspace(0, 0.5, 101)

_USUAL = 30  # The place in NOISE for which tables are laid out.
# A search that takes so many times its mean misses one query in a thousand.
_PATIENCE = 7
# Every combination is tried if that takes no longer than this: at once where the codebooks are not
# random, and else for a query in which nothing was found.
_SMALL, _FAIRLY_SMALL = 0.25, 1.0
# So it is, too, where the other routes would drop the sizes of the elements.
_TINY = 1e-3
_MOST_LISTED = 2**14


class Route(enum.IntEnum):
    """A way to factorize. Results hold these as integers.

    Attributes:
        EXHAUSTIVE: Every combination is compared with the query.
        ELIMINATION: Linear equations over GF(2) are solved, for signs and bits without noise.
        HASHED: Two halves of the factors meet in a table.
        RESONATOR: The default network of `resonator.factorize`.
    """

    EXHAUSTIVE = 0
    ELIMINATION = 1
    HASHED = 2
    RESONATOR = 3


class Tiling(NamedTuple):
    """How every combination is tried.

    Attributes:
        last: The factors that are unbound from the queries. The others are bound to each other.
        lanes: The queries in one pass.
        rows: The products of the other factors in one pass.
    """

    last: tuple[int, ...]
    lanes: int
    rows: int


class Stage(NamedTuple):
    """One route's turn.

    Attributes:
        route: The route.
        seconds: The most that it spends on a query.
        form: Its `Tiling`, its `Layout` or its most sweeps.
        graded: For shared tables, the most that they spend on a query that will get its own.
    """

    route: Route
    seconds: float
    form: Any = None
    graded: float = 0.0


class Problem(NamedTuple):
    """The sizes on which costs depend.

    Attributes:
        space: The space.
        items: The number of items in each codebook.
        queries: How many are searched together.
        width: The real numbers in an embedded product.
        places: Its signs or phases; 0 in a space that has none.
        phases: Whether they are phases.
        adjoint: Whether a factor can be unbound from a query in place of binding it.
        rates: Those of the device.
    """

    space: Space
    items: tuple[int, ...]
    queries: int
    width: int
    places: int
    phases: bool
    adjoint: bool
    rates: Rates

    @property
    def binding(self) -> float:
        """The time to bind two vectors."""
        plain = isinstance(self.space, MAP | BSC | MAPC | HLB | FHRR)
        return self.width * self.rates.element * (1 if plain else 16)

    @property
    def check(self) -> float:
        """The time to compare a guess with all that differ from it in one factor."""
        once = 5 * self.rates.call + 2 * sum(self.items) * self.width * self.rates.element
        products = sum(self.items) * self.width * self.rates.multiply
        return once / self.queries + products + len(self.items) ** 2 * self.binding

    @property
    def easy(self) -> float:
        """The time of a round of hashed search for one of many queries."""
        tables = layout(self, False) if self.places else None
        return round_costs(self, tables)[1] if tables else math.inf

    def size(self, factors: Any) -> int:
        """The number of products of some factors."""
        return math.prod(self.items[f] for f in factors)


@functools.lru_cache(256)
def exhaustive(problem: Problem) -> Stage:
    """The cheapest way to try every combination."""
    rates, total, factors = problem.rates, math.prod(problem.items), range(len(problem.items))
    ascending = sorted(factors, key=problem.items.__getitem__)
    options: list[tuple[int, ...]] = [()]
    if problem.adjoint and len(factors) > 1 and problem.space.is_commutative:
        options += [tuple(ascending[:n]) for n in factors[1:]] + [(ascending[-1],)]
    elif problem.adjoint and len(factors) > 1:
        options.append((factors[-1],))
    vectors = max(4 * rates.scores // problem.width, 1)

    def stage(last: tuple[int, ...]) -> Stage:
        unbound, bound = problem.size(last), total // problem.size(last)
        if bound > checks.MAX_COUNT // 2 or (len(last) > 1 and unbound > vectors):
            return Stage(Route.EXHAUSTIVE, math.inf)
        lanes = _even(problem.queries, vectors // unbound)
        rows = _even(bound, min(max(rates.scores // (lanes * unbound), 64), vectors))
        bindings = unbound + bound * (len(factors) - len(last) + 1) / lanes
        each = problem.width * rates.multiply * (1 + (bool(last) / lanes)) + 12 * rates.element
        seconds = total * each + bindings * problem.binding + -(-bound // rows) * rates.step / lanes
        return Stage(Route.EXHAUSTIVE, seconds, Tiling(last, lanes, rows))

    return min(map(stage, options), key=lambda stage: stage.seconds)


def elimination(problem: Problem) -> Stage:
    """Its time is infinite where it does not apply."""
    unknowns, rates = sum(problem.items), problem.rates
    if not isinstance(problem.space, MAP | BSC) or unknowns > most_unknowns(problem.space):
        return Stage(Route.ELIMINATION, math.inf)
    terms = unknowns * (unknowns + problem.space.dim)
    once = unknowns * (terms / bits.WORD * rates.word + rates.step / 8)
    return Stage(Route.ELIMINATION, once / problem.queries + terms * rates.multiply)


def most_unknowns(space: Space) -> int:
    """The most items, in all codebooks together, that elimination takes."""
    return min(space.dim - SPARE_EQUATIONS, MAX_UNKNOWNS)


@functools.lru_cache(256)
def layout(problem: Problem, own: bool, proves: bool = False) -> Layout | None:
    """The tables that find a noisy query soonest, if there are any."""
    # Tables are built until the slowest query ends. A proof takes about as long for each.
    waiting = 1 if own else problem.queries / (1 if proves else 1 + math.log(problem.queries))

    def seconds(layout: Layout) -> float:
        building, looking = round_costs(problem, layout)
        return (building / waiting + looking) / success(problem.items, layout)[_USUAL]

    return min(_layouts(problem, own), key=seconds, default=None)


def round_costs(problem: Problem, layout: Layout) -> tuple[float, float]:
    """The time to build a round's table, and to look one query up in it."""
    rates, (entries, inner, outer) = problem.rates, layout.sizes(problem.items)
    probe, adding = rates.probe * (1 + 2.0 ** (layout.width - rates.far)), problem.phases
    codes = 64 * sum(problem.items) * rates.word
    building = entries * (3 * probe + 2 * adding * rates.probe) + 2**layout.width * rates.word
    probes = outer * (inner + 16 * -(-inner // GROUP))
    comparing = problem.places * (4 * rates.element if adding else rates.word / 4)
    passes = -(-outer // layout.rows) * rates.step / layout.lanes
    looking = probes * (probe + 3 * adding * rates.probe) + comparing + passes
    return building + codes + rates.step / (layout.lanes if layout.own else 1), looking


@functools.lru_cache(1024)
def success(items: tuple[int, ...], layout: Layout) -> np.ndarray:
    """For each share of `NOISE`, the chance that a round finds a product of random items.

    The product must be in the table and keep its slot. Its address must have no wrong sign, and its
    screen fewer than those of all others in its group.
    """
    entries, inner, _ = layout.sizes(items)
    load, wrong = entries / 2**layout.width, np.arange(bits.WORD + 1)
    ways = np.array([math.comb(bits.WORD, w) for w in wrong], float)
    wins = (1 - np.cumsum(ways) / 2**bits.WORD) ** (min(inner, GROUP) - 1)
    screened = (ways * NOISE[:, None] ** wrong * (1 - NOISE[:, None]) ** wrong[::-1]) @ wins
    kept = -math.expm1(-load) / load / -(-items[layout.left[0]] // layout.sampled)
    return kept * (1 - NOISE) ** layout.width * screened


def resonator(problem: Problem) -> tuple[float, np.ndarray]:
    """The time of a sweep, and the mean number of them for each share of `NOISE`."""
    rates, items, numbers = problem.rates, problem.items, problem.places * (1 + problem.phases)
    terms = sum(items) * numbers * (4 * rates.multiply if problem.phases else rates.word / 12)
    load = min(math.prod(items) // max(items), 10**30) / numbers
    sweeps = 3 + max(items) / 100 + 4 * load / np.maximum(1 - 2 * NOISE, 1e-3) ** 2
    return terms + rates.step / min(problem.queries, rates.tile // 2**12), sweeps


@functools.lru_cache(256)
def plan(
    problem: Problem, level: float, seconds: float, doubt: bool, only: Route | None, sums: bool
) -> tuple[Stage, ...]:
    """The routes to try, each on the queries that those before it left without an answer.

    Args:
        problem: The sizes.
        level: The faintest similarity that is beyond chance.
        seconds: The most for all routes together.
        doubt: Whether the codebooks may be unlike random ones.
        only: A route that was asked for.
        sums: Whether the queries are sums, in which only a product beyond chance is of use.
    """
    whole, solving = exhaustive(problem), elimination(problem)
    if only == Route.ELIMINATION or only == Route.EXHAUSTIVE or not problem.places:
        stage = solving if only == Route.ELIMINATION else whole
        return (stage,) if stage.seconds <= seconds and only in (None, stage.route) else ()
    faintest = max(int(np.searchsorted(NOISE, (1 - level) / 2)), 1)
    tables, (sweep, sweeps) = layout(problem, False), resonator(problem)
    sweeps, most = sweeps[:faintest], default_max_steps(problem.items)
    hashing = np.full(faintest, math.inf)
    if tables:
        building, looking = round_costs(problem, tables)
        hashing = (building / problem.queries + looking) / success(problem.items, tables)[:faintest]
    if only == Route.RESONATOR:
        return _resonating(seconds, sweep, most) if sweeps[0] * sweep <= seconds else ()
    if only == Route.HASHED:
        enough = min(_PATIENCE * hashing[-1], seconds)
        return _hashing(problem, enough, sums) if hashing[0] <= seconds else ()

    fast = hashing[min(_USUAL, faintest - 1)] + problem.check
    fast = max(fast, _TINY * is_graded(problem.space))
    if whole.seconds <= min(max(fast, _SMALL * doubt), seconds):
        return (whole,)
    # A sum gets its own tables, which find a faint product much sooner than shared ones.
    enough = hashing[-1] * (2 if sums else _PATIENCE)
    worth = max(_FAIRLY_SMALL * (not sums), enough, seconds * doubt)
    last = (whole,) if whole.seconds <= min(worth, seconds / 2) else ()
    first = (solving,) if solving.seconds < min(hashing[0], seconds / 2) else ()
    left = (whole.seconds if last else seconds) - sum(stage.seconds for stage in first)
    # Under heavy noise in long vectors a resonator overtakes the tables.
    ahead = (sweeps * sweep < np.minimum(hashing, left / 2)) & (sweeps <= most)
    resonates = ahead.any() or (doubt and not last and sweeps[0] <= _PATIENCE * most)
    budget = min(enough, left / 2 if resonates or last else left)
    if ahead.any():
        budget = min(budget, 2 * sweep * sweeps[ahead.argmax()])
    # The next stage takes a while to start.
    budget = max(budget, min(20 * problem.rates.call / problem.queries, seconds / 4))
    middle = _hashing(problem, budget, sums) if hashing[0] <= budget else ()
    middle += _resonating(left - budget, sweep, most) if resonates and left > budget else ()
    return first + middle + last or ((whole,) if whole.seconds <= seconds else ())


def refusal(problem: Problem, seconds: float, only: Route | None) -> InputError:
    """The error for a problem that has no plan."""
    space, items = problem.space, problem.items
    if only in (Route.HASHED, Route.RESONATOR) and not problem.places:
        return InputError(f"{type(space).__name__} has only the route 'exhaustive'")
    if only == Route.ELIMINATION and math.isinf(elimination(problem).seconds):
        return InputError(
            f"elimination takes MAP or BSC, with at most {max(most_unknowns(space), 0):,} items in "
            f"all at dimension {space.dim:,}; this is {type(space).__name__} with {sum(items):,}"
        )
    power, fraction = divmod(round(sum(map(math.log10, items)), 6), 1)
    return InputError(
        f"{10**fraction:.2g}e{power:.0f} combinations ({' × '.join(f'{n:,}' for n in items)}) in "
        f"{space} are beyond {'every route' if only is None else 'this route'} within "
        f"max_seconds={seconds:g} for a query; raise that, or use fewer items"
    )


def _hashing(problem: Problem, seconds: float, sums: bool) -> tuple[Stage, ...]:
    """Shared tables, then a table for each graded query. No query spends both budgets."""
    own = layout(problem, True)
    assert own
    brief = 0 if sums else min(2 * sum(round_costs(problem, own)), seconds / 2)
    shared = Stage(Route.HASHED, seconds, layout(problem, False), brief)
    return shared, Stage(Route.HASHED, seconds - brief, own)


def _resonating(seconds: float, sweep: float, most: int) -> tuple[Stage, ...]:
    sweeps = int(min(max(seconds / sweep, 1), most))
    return (Stage(Route.RESONATOR, sweeps * sweep, sweeps),)


def _layouts(problem: Problem, own: bool) -> Iterator[Layout]:
    """For tables of each size, the largest factors that fit, and perhaps part of one more."""
    items, rates = problem.items, problem.rates
    widest = min(rates.widest, max(problem.places // 4, 1))
    descending = sorted(range(len(items)), key=lambda f: -items[f])

    def fill(factors: list[int], most: int) -> tuple[int, ...]:
        taken: tuple[int, ...] = ()
        for f in factors:
            taken += (f,) * (problem.size(taken) * items[f] <= most)
        return taken

    sides = {fill(descending, 2**power) for power in range(1, widest + 1)} - {()}
    options = [(left, items[left[0]]) for left in sorted(sides)]
    for full in [(), *sorted(sides)]:
        part = [f for f in descending if f not in full][:1]
        if part and problem.size([*part, *full]) > 2**widest:
            pieces = -(-items[part[0]] // (2**widest // problem.size(full)))
            options.append(((*part, *full), -(-items[part[0]] // pieces)))
    for (left, sampled), roomy in itertools.product(options, (0, 1)):
        width = max((sampled * problem.size(left[1:]) - 1).bit_length(), 1) + roomy
        right = [f for f in descending if f not in left]
        inner = fill(right, max([_MOST_LISTED, *(items[f] for f in right[:1])]))
        outer = tuple(f for f in right if f not in inner)
        if width <= widest and problem.size(outer) <= checks.MAX_COUNT // 2:
            listed = max(problem.size(inner), GROUP * 2) + own * 2**width
            rows = _even(problem.size(outer), rates.tile // listed)
            lanes = _even(problem.queries, min(rates.tile // (listed * rows), rates.lanes))
            yield Layout(left, sampled, width, inner, outer, rows, lanes, own)


def _even(total: int, most: int) -> int:
    """The size of equal parts, each of at most so many."""
    return -(-total // -(-total // max(most, 1)))
