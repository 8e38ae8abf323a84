"""Follow a plan: each route takes the queries that those before it left without an answer."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from jaxdr._batching import compiled, each
from jaxdr._kernels import rates
from jaxdr.core import InputError, Status, checks, driver
from jaxdr.core.names import choose
from jaxdr.resonator import arguments, costs, elimination, exhaustive, hashed, solve
from jaxdr.resonator.arguments import Setup
from jaxdr.resonator.costs import Problem, Route, Stage
from jaxdr.resonator.exhaustive import Ranking
from jaxdr.resonator.review import review, sampled
from jaxdr.resonator.verdict import Factorization, agreement, bind, ended
from jaxdr.vsa import chance
from jaxdr.vsa.chance import Chance
from jaxdr.vsa.kinds import Kind
from jaxdr.vsa.space import Space, Vectors

MAX_SECONDS = 30.0
AT_ONCE = 2048
BRIEF = 0.5
NAMES = {route.name.lower(): route for route in Route}

# Queries whose elements scatter by this share of their size get tables of their own. In what is
# left of a sum, the least difference in size shows where the known products are.
_GRADED, _GRADED_SUM = 0.3, 0.02
# Among correlated items a match beyond chance may not be the best, so the search goes on.
_SURPRISE = 7.0


class Outcome(NamedTuple):
    """What the routes found for each query."""

    ranking: Ranking
    found: Bool[Array, " queries"]
    route: Int[Array, " queries"]
    steps: Int[Array, " queries"]
    status: Int[Array, " queries"]


class Request(NamedTuple):
    """The static part of a search: `costs.plan`'s arguments, and how many answers are ranked."""

    problem: Problem
    level: float
    seconds: float
    doubt: bool | None  # None for traced codebooks, which may turn out to be either
    only: Route | None
    sums: bool
    best: int = 1

    def plan(self, queries: int) -> tuple[Stage, ...]:
        """The stages for so many queries together."""
        if self.doubt is None:
            careful, usual = (self._replace(doubt=doubt).plan(queries) for doubt in (True, False))
            first = tuple(stage for stage in usual if stage.route != Route.EXHAUSTIVE)
            return first + careful if _is_exhaustive(careful) else careful
        together = costs.plan(self.problem._replace(queries=max(queries, 1)), *self[1:-1])
        return together or costs.plan(*self[:-1])

    def work(self) -> float:
        """The multiplications for an easy query, as `batched` counts them."""
        problem = self.problem._replace(queries=AT_ONCE)
        easy = min(self.plan(AT_ONCE)[-1].seconds, max(problem.check, problem.easy))
        return easy / problem.rates.multiply / 2


def describe(setup: Setup, queries: Vectors) -> Problem:
    """The sizes of a problem with one query. Queries must have the length of a product."""
    books = [setup.books] if isinstance(setup.books, jax.Array) else setup.books
    kinds = tuple(jax.ShapeDtypeStruct((1, x.shape[-1]), x.dtype) for x in books)
    problem = _described(setup.space, kinds, arguments.items(setup.books), queries.shape[-1])
    return Problem._make((*problem, rates.current()))


def request(
    setup: Setup, bar: Chance, queries: Vectors, route: Any, seconds: float, sums: bool = False
) -> Request:
    """Accept the options of a search, and refuse a problem that no route can take."""
    if route is not None and not isinstance(route, Route):
        route = choose("route", route, NAMES)
    seconds = time_limit(seconds)
    doubt = False if bar.doubt is None else checks.is_concrete(bar.doubt) or None
    asked = Request(describe(setup, queries), bar.level, seconds, doubt, route, sums)
    if not asked.plan(1):
        raise costs.refusal(asked.problem, seconds, route)
    return asked


def time_limit(seconds: float) -> float:
    """Accept `max_seconds`."""
    return float(checks.within("max_seconds", checks.concrete("max_seconds", seconds), 1e-6, 1e9))


def on_host(x: Any) -> Any:
    """Masks are combined in NumPy where they can be, which compiles nothing."""
    return np.asarray(x) if checks.is_concrete(x) else x


def where(*arrays: Any) -> Any:
    """`where`, in NumPy if it can be."""
    return (np if all(map(checks.is_concrete, arrays)) else jnp).where(*map(on_host, arrays))


def follow(
    rows: tuple, due: Any, key: PRNGKeyArray, setup: Setup, bar: Chance, signal: Any, asked: Request
) -> Outcome:
    """Search for the `numbered` queries that are due. A direct call skips the idle stages."""
    queries, space, outcome, wanted = rows[0], setup.space, None, on_host(due)
    plan, plain = asked.plan(len(queries)), bar.doubt is None and not arguments.is_graded(space)
    if asked.doubt is None and _is_exhaustive(asked._replace(doubt=True).plan(len(queries))):
        due = due & ~bar.doubt
    for stage in plan:
        now = due
        if stage.route == Route.HASHED and not stage.graded:
            now = on_host(due) & (on_host(_graded(space, queries, asked.sums)) == stage.form.own)
        elif stage.route == Route.EXHAUSTIVE:
            now = wanted if outcome is None else wanted & ~on_host(outcome.found)
        if checks.is_concrete(now) and not np.any(now) and (outcome or stage is not plan[-1]):
            continue
        turn = _brief_turn if plain and stage.seconds * len(queries) < BRIEF else _turn
        outcome = turn(rows, now, outcome, key, setup, bar, signal, stage=stage, asked=asked)
        due = on_host(due) & _open(outcome)
        if checks.is_concrete(due) and not due.any():
            break
    assert outcome
    return outcome


def _turn(
    rows: tuple,
    due: Any,
    old: Outcome | None,
    key: PRNGKeyArray,
    setup: Setup,
    bar: Chance,
    signal: Any,
    *,
    stage: Stage,
    asked: Request,
) -> Outcome:
    """One stage, on the queries that are due."""
    queries, given, common = rows[0], None, (setup.space, setup.books, signal)
    if stage.route == Route.EXHAUSTIVE:
        ranking = exhaustive.search(queries, due, *common, tiling=stage.form, best=asked.best)
    else:
        given = _guess(rows, due, key, setup, bar, stage, asked)
        ranking = exhaustive.around(queries, given.indices, due, *common, best=asked.best)
    result = _judged(queries, ranking, given, setup, bar)
    if asked.problem.places:
        result = review(setup._replace(max_steps=None), bar, queries, result)
    return _merged(old, due, ranking, result, np.int32(stage.route), bar.doubt)


# One program starts sooner than its parts, but cannot be interrupted.
_brief_turn = compiled(_turn)


def _guess(
    rows: tuple, due: Any, key: Array, setup: Setup, bar: Chance, stage: Stage, asked: Request
) -> Factorization:
    queries, seconds = rows[0], np.float32(stage.seconds)
    if stage.route == Route.ELIMINATION:
        return elimination.solve(queries, setup)
    if stage.route == Route.RESONATOR:
        limited, own = setup._replace(max_steps=np.int32(stage.form)), _only(queries, due)
        result = solve.settle((own, rows[1]), key, limited, None, lanes=None)
        return review(limited, bar, own, result)
    if stage.graded:
        graded = _graded(setup.space, queries, asked.sums)
        seconds = where(graded, np.float32(stage.graded), seconds)
    surprise = np.float32(0) if bar.doubt is None else _SURPRISE * bar.doubt
    rounds = costs.round_costs(asked.problem._replace(queries=len(queries)), stage.form)
    budget = hashed.Budget(seconds, *rounds, surprise)
    return hashed.search(queries, due, key, setup, budget, layout=stage.form)


def _graded(space: Space, queries: Vectors, sums: bool) -> Array:
    return hashed.is_graded(space, queries, _GRADED_SUM if sums else _GRADED)


@functools.lru_cache(256)
def _described(space: Space, kinds: tuple, items: tuple[int, ...], length: int) -> tuple:
    kinds = kinds * len(items) if len(kinds) == 1 else kinds
    whole = jax.eval_shape(space.bind, *kinds)
    if whole.shape[-1] != length:
        raise InputError(f"queries have length {length:,}, but the products {whole.shape[-1]:,}")
    width, places, phases = jax.eval_shape(space.embed, whole).shape[-1], 0, False
    if arguments.has_phasors(space):
        phasors = jax.eval_shape(space.phasors, whole)
        places, phases = phasors.shape[-1], phasors.dtype.kind == "c"
    return space, items, 1, width, places, phases, exhaustive.is_adjoint(space, kinds)


def _is_exhaustive(plan: tuple[Stage, ...]) -> bool:
    return [stage.route for stage in plan] == [Route.EXHAUSTIVE]


def _open(outcome: Outcome) -> Any:
    return on_host(outcome.status) == int(Status.LIMIT)


@jax.jit
def _only(queries: Vectors, due: Array) -> Vectors:
    """NaN in place of the queries that are not due, which a network skips."""
    return jnp.where(due[:, None], queries, jnp.nan)


@compiled
def _judged(
    queries: Vectors, ranking: Ranking, given: Factorization | None, setup: Setup, bar: Chance
) -> Factorization:
    """Whether the best combinations are beyond chance. `given` is None if all were tried."""
    space, indices, similarity = setup.space, ranking.indices[:, 0], ranking.similarities[:, 0]
    if arguments.has_phasors(space):
        found = agreement(setup, queries, indices) >= bar.level
        found |= given is not None and given.found
    else:
        found = similarity >= bar.level
        if bar.doubt is not None:
            found &= ~bar.doubt | _stands_out(queries, indices, setup, bar)
    status = ended(space, queries, False)
    steps = jnp.zeros_like(status) if given is None else given.steps
    return Factorization(indices, similarity, found & (status != Status.NON_FINITE), steps, status)


def _stands_out(queries: Vectors, indices: Array, setup: Setup, bar: Chance) -> Array:
    """The test for items that are not random, in a space without signs or phases."""
    space, (factors, unrelated) = setup.space, sampled([*setup.books])
    passes = Kind(space, chance.embed(space, space.bind(*factors)), unrelated).judge(bar.surprise)
    products = bind(space, setup.books, indices)
    return each(passes, chance.embed(space, queries), chance.embed(space, products))


@compiled
def _merged(
    old: Outcome | None, due: Array, ranking: Ranking, new: Factorization, route: Array, doubt: Any
) -> Outcome:
    """A later route's result replaces an earlier one if it is found, complete or more similar."""
    complete, spoilt = route == Route.EXHAUSTIVE, new.status == Status.NON_FINITE
    found = new.found & due
    status = jnp.where(complete & ~spoilt, int(Status.COMPLETED), new.status)
    status = jnp.where(found, int(Status.CONVERGED), status)
    known = complete | (found & (True if doubt is None else ~doubt))
    ranking = ranking._replace(
        similarities=jnp.where(spoilt[:, None], math.nan, ranking.similarities),
        probabilities=jnp.where((known & ~spoilt)[:, None], ranking.probabilities, math.nan),
    )
    outcome = Outcome(ranking, found, jnp.full(len(found), route), new.steps, status)
    if old is None:
        return outcome
    better = found | complete | (ranking.similarities[:, 0] > old.ranking.similarities[:, 0])
    return driver.select(due & better, outcome, old)
