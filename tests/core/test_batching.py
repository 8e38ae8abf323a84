import gc
import itertools
import os
import signal
import subprocess
import sys
import threading
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdr import _batching
from jaxdr._batching import batched, each, in_parallel, numbered, paced, pausable
from jaxdr.core import driver

MUCH = 2**30


@batched
def shifted(rows, by):
    return {"sum": rows[0] + by, "number": rows[1]}


@pytest.mark.parametrize(
    ("cores", "at_once", "batch"),
    [(1, 3, (7,)), (2, None, (7,)), (4, 2, (3, 3)), (8, None, (17,)), (4, 5, ()), (2, 4, (0, 3))],
)
def test_every_row_keeps_its_place_however_it_is_cut(cores, at_once, batch, monkeypatch):
    monkeypatch.setattr(_batching, "cores", lambda: cores)
    vectors = np.random.default_rng(0).integers(99, size=(*batch, 2))

    def call(x):
        return shifted(numbered(x, 5), 10, work=MUCH, at_once=at_once)

    for result in (call(vectors), jax.jit(call)(vectors), jax.jit(lambda: call(vectors))()):
        np.testing.assert_array_equal(result["sum"], vectors + 10)
        np.testing.assert_array_equal(
            result["number"], 5 + np.arange(np.prod(batch)).reshape(batch)
        )


def test_the_blocks_of_a_long_call_have_one_size_within_the_limit():
    def double(rows):
        sizes.append(len(rows))
        return 2 * rows

    for total, most, work in itertools.product([1, 9, 10, 11], [1, 4, 10], [0, MUCH]):
        rows, sizes = np.arange(total)[:, None], []
        doubled = batched(double)(rows, at_once=most, work=work, long=True)
        np.testing.assert_array_equal(doubled, 2 * rows)
        assert set(sizes) == {sizes[0]}
        assert sizes[0] <= most


def test_paced_gives_every_row_once_in_order_from_one_shape():
    def numbers(block):
        shapes.add(block[0].shape)
        return block[0][:, 0], block[1]

    rows, shapes = np.arange(100.0)[:, None], set()
    parts = list(paced(numbers, rows, np.nan, 16))
    assert shapes == {(16, 1)}
    for column in zip(*parts, strict=True):
        np.testing.assert_array_equal(np.concatenate(column), range(100))


@pausable
def collatz(rows):
    """The steps to 1, which a negative number never reaches."""
    model = driver.Dynamics(
        lambda n: (n, driver.status_of(n == 1)),
        lambda n, _: (new := jnp.where(n % 2, 3 * n + 1, n // 2), driver.status_of(new == 1)),
    )
    return driver.settling(model, rows[:, 0], 2**31 - 1, lanes=2)


def test_pauses_change_no_result(monkeypatch):
    monkeypatch.setattr(_batching, "PAUSE", 0)
    rows = np.array([[27], [1], [6], [97], [7]], np.int32)
    assert collatz(rows).steps.tolist() == jax.jit(collatz)(rows).steps.tolist()
    assert collatz(rows).steps.tolist() == [111, 0, 8, 118, 16]


@pytest.mark.parametrize("work", [0, MUCH])
def test_an_interruption_ends_an_endless_call_in_every_thread(work):
    def endless(rows):
        collatz(np.ones_like(rows))
        begun.set()
        return collatz(rows)

    begun = threading.Event()
    threading.Thread(target=lambda: (begun.wait(), os.kill(os.getpid(), signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        batched(endless)(np.full((400, 1), -5, np.int32), work=work, long=True)
    pool = _batching._shared_pool()
    meeting = threading.Barrier(pool._max_workers)
    assert all(x >= 0 for x in pool.map(lambda _: meeting.wait(60), range(meeting.parties)))


@pytest.mark.parametrize("at_once", [1, 4, 64])
def test_each_maps_over_rows(at_once):
    a, b = np.arange(22).reshape(11, 2), np.arange(11)
    np.testing.assert_array_equal(
        each(lambda x, y: x.sum() * y, a, b, at_once=at_once), a.sum(1) * b
    )


def test_every_share_runs_under_the_callers_settings(monkeypatch):
    monkeypatch.setattr(_batching, "cores", lambda: 4)
    with jax.enable_x64(True):
        result = shifted(numbered(np.ones((8, 1))), 1e-12, work=MUCH)
    assert np.ravel(result["sum"]).tolist() == [1 + 1e-12] * 8
    assert shifted(numbered(np.ones((8, 1))), 1e-12, work=MUCH)["sum"].dtype == np.float32


def test_shares_have_one_compile_and_their_program_is_not_kept_alive(compiles, monkeypatch):
    monkeypatch.setattr(_batching, "cores", lambda: 4)

    def cube(rows):
        return rows**3

    call, known = batched(cube), set(_batching._built.values())
    with compiles() as seen:
        call(np.ones((8, 1)), work=MUCH)
    assert sum("cube" in name for name in seen) == 1
    (program,) = map(weakref.ref, set(_batching._built.values()) - known)
    jax.clear_caches()
    gc.collect()
    assert program() is None


def test_workers_do_every_task_in_threads_and_stop_at_an_error():
    done = {}
    in_parallel(lambda task: done.update({task: threading.get_ident()}), range(50), 3)
    assert sorted(done) == list(range(50))
    assert threading.get_ident() not in done.values()
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda task: 1 / (task - 5), itertools.count(), 3)


def test_batched_linear_algebra_on_every_core_does_not_deadlock():
    program = """
import jax, jax.numpy as jnp
from jaxdr import lab
from jaxdr._batching import batched

def invert(matrices):
    return jax.lax.fori_loop(0, 20, lambda _, x: jnp.linalg.inv(x), matrices)

stack = jnp.broadcast_to(jnp.eye(40), (64, 40, 40))
batched(lambda rows: invert(rows[1]))((stack[:, 0], stack), work=2**30)
trial = lambda key: {"trace": invert(stack[0] * (1 + jax.random.uniform(key))).trace()}
print(lab.sweep(trial, seed=0, trials=256, batch_size=32).sizes["trial"])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert done.stdout.strip() == b"256", done.stderr.decode()
