import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdr import Status
from jaxdr.core import driver


def collatz_step(n, _):
    n = jnp.where(n % 2 == 0, n // 2, 3 * n + 1)
    return n, driver.status_of(converged=n == 1)


COLLATZ = driver.Dynamics(lambda n: (n, driver.status_of(n == 1, non_finite=n < 1)), collatz_step)
STARTS = jnp.array([27, 1, 6, 0, 7, 97, 2, 9, 1, 25, 3])


def by_hand(n, limit):
    if n < 1:
        return n, 0, Status.NON_FINITE
    steps = 0
    while n != 1 and steps < limit:
        n, steps = (n // 2 if n % 2 == 0 else 3 * n + 1), steps + 1
    return n, steps, Status.CONVERGED if n == 1 else Status.LIMIT


def expected(limit):
    return np.array([by_hand(n, limit) for n in STARTS.tolist()]).T


@pytest.mark.parametrize("lanes", [1, 3, 11, 50, None])
def test_settle_equals_a_python_loop_for_any_number_of_lanes(lanes):
    np.testing.assert_array_equal(driver.settle(COLLATZ, STARTS, 23, lanes), expected(23))


def test_settle_maps_over_a_traced_limit():
    limits = jnp.array([0, 8, 200])
    outcome = jax.vmap(lambda limit: driver.settle(COLLATZ, STARTS, limit, 4))(limits)
    np.testing.assert_array_equal(np.stack(outcome, 1), [expected(n) for n in (0, 8, 200)])


def test_settle_takes_no_problems():
    assert driver.settle(COLLATZ, jnp.zeros(0, int), 5, 4).steps.shape == (0,)


def test_trace_has_the_same_outcome_and_records_every_state():
    outcome, records = driver.trace(COLLATZ, STARTS, 23)
    np.testing.assert_array_equal(outcome, expected(23))
    assert records[2].tolist() == [6, 3, 10, 5, 16, 8, 4, 2] + [1] * 16


def test_run_takes_one_problem():
    assert [int(x) for x in driver.run(COLLATZ, jnp.int32(27), 200)] == [1, 111, Status.CONVERGED]


def test_cycles_of_up_to_32_steps_are_found_after_any_lead_in():
    def step(state, t):
        old, period, anchor = state
        new = jnp.where(old < 0, old + 1, (old + 1) % period)
        anchor, status = driver.watch(old, new, anchor, t)
        return (new, period, anchor), status

    ring = driver.Dynamics(lambda problem: ((*problem, problem[0]), Status.RUNNING), step)
    periods = jnp.arange(1, 34)
    for lead_in in (0, 5, 100):
        status = driver.settle(ring, (jnp.full(33, -lead_in), periods), 300).status
        assert status.tolist() == [Status.CONVERGED] + [Status.CYCLE] * 31 + [Status.LIMIT]


def test_a_damped_oscillation_is_not_a_cycle():
    def step(state, t):
        anchor, status = driver.watch(state[0], -0.9 * state[0], state[1], t, tolerance=1e-3)
        return (-0.9 * state[0], anchor), status

    damped = driver.Dynamics(lambda x: ((x, x), Status.RUNNING), step)
    assert (driver.settle(damped, jnp.linspace(0.01, 5, 50), 500).status == Status.CONVERGED).all()


def test_a_bounded_run_ends_as_an_open_one_and_has_a_gradient():
    def newton(state, _):
        root, square = state
        new = (root + square / root) / 2
        return (new, square), driver.status_of(jnp.abs(new - root) < 1e-6)

    model = driver.Dynamics(lambda x: ((x, x), Status.RUNNING), newton, lambda state: state[0])
    for limit in (2, 30):
        assert driver.run(model, 9.0, limit, bounded=True) == driver.run(model, 9.0, limit)
    gradient = jax.grad(lambda x: driver.run(model, x, 30, bounded=True).value)(9.0)
    assert gradient == pytest.approx(1 / 6)


def test_a_repeat_counts_its_steps_and_has_a_gradient():
    def rising(x):
        return driver.repeat(lambda total, done: total * (x + done), 1.0, 3)

    assert jax.value_and_grad(rising)(2.0) == (2 * 3 * 4, 3 * 4 + 2 * 4 + 2 * 3)
