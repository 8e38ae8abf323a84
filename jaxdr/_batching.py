"""The one place where problems are cut into batches, and batches are given to threads.

XLA splits each operation of a loop over the cores, which for the small operations of our models
costs more than it gains. So on a CPU each core runs a whole copy of the program on its own share
of the problems.
"""

import contextlib
import functools
import inspect
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
import numpy as np
import threadpoolctl
from jax import lax
from jax.tree_util import Partial
from jaxtyping import PyTree

from jaxdr._kernels import backend
from jaxdr.core.driver import Loop

# Fewer multiplications than this are done before another core has woken.
WORK_FOR_A_CORE = 2**23
_WORTH_SPLITTING = 2**18
MOST_TRIALS = 4096
PAUSE = 0.4

_CPU_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
_LAPACK = {value for name, value in vars(lax.linalg).items() if name.endswith("_p")}
_SETTINGS = [value for value in vars(jax).values() if isinstance(value, type(jax.enable_x64))]
_lapack_lock, _thread = threading.Lock(), threading.local()
# Weak, since JAX keeps a compiled program for as long as its jaxpr lives.
_takes_turns = weakref.WeakKeyDictionary[Any, bool]()
_strides = weakref.WeakKeyDictionary[Any, int]()  # The steps of a loop between two pauses.
_built = weakref.WeakValueDictionary[tuple, Any]()

with jax.core.eval_context():
    _NO_TRACE = jax.extend.core.find_top_trace(())


def compiled[T](function: Callable[..., T], *static: str) -> Any:
    """Like `jax.jit` for a program that keeps to one core. Keyword-only arguments are static.

    A call may give `largest`, the elements of its largest array. With enough, the cores share each
    operation.
    """
    names = static or inspect.getfullargspec(function).kwonlyargs
    nested = jax.jit(function, static_argnames=names)  # Inside a trace JAX allows no options.
    direct = jax.jit(function, static_argnames=names, compiler_options=_CPU_OPTIONS)

    def call(*args: Any, largest: int = 0, **kwargs: Any) -> T:
        alone = _is_direct() and not (largest >= _WORTH_SPLITTING and _can_share())
        return (direct if alone else nested)(*args, **kwargs)

    return functools.wraps(direct)(call)


def batched[T](function: Callable[..., T]) -> Callable[..., T]:
    """Compile `function(rows, *shared, **static)`, and let it take a batch of any shape and size.

    `rows` is a pytree with a row for each problem, and so is the result. The batch has the shape
    of the first leaf without its last axis. A call takes three more keywords:

    - `work`, the multiplications for one problem. With enough of them the cores share the batch.
    - `at_once`, the most problems in one block, which bounds the memory.
    - `long`, for a call that may take seconds. Unless it is traced, Python then runs `function` on
      each block, so that its `pausable` parts can be interrupted.
    """

    def whole(problems: PyTree, *shared: Any, at_once: int | None, **static: Any) -> T:
        batch, rows = _as_rows(problems, jnp.asarray)
        return _shaped(_in_blocks(lambda x: function(x, *shared, **static), rows, at_once), batch)

    whole.__name__ = whole.__qualname__ = function.__name__
    program = compiled(whole, "at_once", *inspect.getfullargspec(function).kwonlyargs)

    def call(
        problems: PyTree,
        *shared: Any,
        work: float = 0,
        at_once: Any = None,
        long: bool = False,
        **static: Any,
    ) -> T:
        total = math.prod(jax.tree.leaves(problems)[0].shape[:-1])
        shares = int(min(total * work / WORK_FOR_A_CORE, total))
        shares = min(shares, cores()) if shares > 1 and _can_share() else 1
        long = long and total > 0 and not is_traced()
        if shares == 1 and not long:
            return program(problems, *shared, at_once=at_once, **static)
        batch, rows = _as_rows(problems, (np if backend.on_cpu() else jnp).asarray)
        starts, size = _cut(total, min(-(-total // shares), (long and at_once) or total))
        if size == total:
            result = function(rows, *shared, **static)
            return result if len(batch) == 1 else _join([result], batch)
        blocks = [jax.tree.map(lambda x, i=i: x[i : i + size], rows) for i in starts]
        if long:
            return _join(_hosted(lambda x: function(x, *shared, **static), blocks, shares), batch)
        return _join(_on_cores(program, blocks, shared, {"at_once": at_once, **static}), batch)

    return functools.wraps(function)(call)


def spread[T](
    program: Any,
    function: Callable[[Callable, T], None],
    tasks: Sequence[T],
    shared: PyTree,
    static: dict,
    work: float,
) -> None:
    """Call `function(run, task)` for each task: the first alone, and the rest on all the cores.

    `run(block)` is `program(block, shared, **static)`, for blocks of one shape that the tasks make
    as they go. `work` is the multiplications of all tasks.
    """
    last = None

    def alone(block: PyTree) -> PyTree:
        nonlocal last
        return program(last := block, shared, **static)

    function(alone, tasks[0])
    shares = cores() if work >= 2 * WORK_FOR_A_CORE and len(tasks) > 2 and _can_share() else 1
    run = alone if shares == 1 else _beside_others(program, last, (shared,), static)
    _hosted(functools.partial(function, run), [*tasks[1:]], shares)


def pausable(function: Callable[..., Loop]) -> Callable[..., Any]:
    """Compile a function that gives a `Loop`, and return the loop's result.

    XLA cannot be interrupted. So a direct call runs the loop in parts of about `PAUSE` seconds.
    """

    def begin(*args: Any, **static: Any) -> tuple:
        start, advance, finish = function(*args, **static)
        return start, _staged(advance, start, np.int32(1)), _staged(finish, start)

    begin.__name__ = begin.__qualname__ = function.__name__
    program = compiled(begin, *inspect.getfullargspec(function).kwonlyargs)

    def call(*args: Any, **static: Any) -> Any:
        if is_traced():
            return function(*args, **static).whole()
        state, advance, finish = program(*args, **static)
        while not _stopped():
            steps, begun = _strides.get(advance.func, 1), time.perf_counter()
            state, more = advance(state, np.int32(steps))
            if not more:
                return finish(state)
            growth = min(PAUSE / (time.perf_counter() - begun), 16)
            _strides[advance.func] = int(np.clip(steps * growth, 1, 2**30))
        raise CancelledError

    return functools.wraps(function)(call)


def until[T](more: Callable[[T], Any], step: Callable[[T], T], state: T) -> T:
    """`lax.while_loop`, which Python runs in a direct call, so that `step` may pause."""
    if is_traced():
        return lax.while_loop(more, step, state)
    while more(state):
        state = step(state)
    return state


def paced[T](function: Callable[..., T], rows: np.ndarray, blank: Any, most: int) -> Iterator[T]:
    """The results for some rows at a time, in order: as many as take about `2 * PAUSE` seconds.

    `function` takes `numbered` rows. It always gets one shape, filled up with rows of `blank`,
    which it should skip.
    """
    size, first = min(most, len(rows)), 0
    count = min(cores(), size)
    while count := min(count, len(rows) - first):
        places, begun = np.arange(count) * size // count, time.perf_counter()
        block, numbers = np.full_like(rows[:size], blank), np.zeros(size, np.uint32)
        block[places], numbers[places] = numbered(rows[first : first + count], first)
        yield jax.tree.map(lambda x, own=places: np.asarray(x)[own], function((block, numbers)))
        first, growth = first + count, min(2 * PAUSE / (time.perf_counter() - begun), 8)
        count = int(np.clip(count * growth, min(cores(), size), size))


def each[T](function: Callable[..., T], *rows: PyTree, at_once: int = 64) -> T:
    """Within a program, map a function of one problem over a first axis, a block at a time.

    With blocks of 1 there is no `vmap`, so the function's own loops and branches stay cheap.
    """
    if at_once == 1:
        return lax.map(lambda row: function(*row), rows)
    return _in_blocks(lambda block: jax.vmap(function)(*block), rows, at_once)


def numbered(vectors: Any, first: int = 0) -> tuple[Any, np.ndarray]:
    """Vectors with a number for each, from which its noise follows in any block."""
    batch = vectors.shape[:-1]
    return vectors, np.arange(first, first + math.prod(batch), dtype=np.uint32).reshape(batch)


def lanes(cpu: int = 32, accelerator: int = 1024) -> int:
    """The problems that advance together: enough to fill a core's registers, or a device."""
    return cpu if backend.on_cpu() else accelerator


def fitting(elements: int) -> int:
    """How many problems of this size stay in a CPU's cache together, or fill an accelerator."""
    return max(lanes(2**15, 2**24) // elements, 1)


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    function: Callable[[Any], None],
    tasks: Iterable[Any],
    workers: int,
    *,
    alone: bool = False,
    waiting: Callable[[], float | None] = lambda: None,
    leaving: Callable[[], None] = lambda: None,
) -> None:
    """Call `function` on each task, in threads that each stand for a core.

    Args:
        function: Does a task. After an error or an interruption no further one is begun.
        tasks: Read by one thread at a time.
        workers: The number of threads.
        alone: The one worker may spread its calls over the cores.
        waiting: Called now and then in this thread. It gives the seconds until the next time.
        leaving: Called at the end or at an interruption, before running tasks are waited for.
    """
    queue, lock, stop = iter(tasks), threading.Lock(), threading.Event()

    def work() -> None:
        while not stop.is_set():
            try:
                with lock:
                    task = next(queue, stop)
                stop.set() if task is stop else function(task)
            except BaseException:
                stop.set()
                raise

    with contextlib.nullcontext() if alone else one_thread(), _Pool(workers, alone) as pool:
        try:
            running = [pool.submit(work) for _ in range(workers)]
            while wait(running, waiting()).not_done:
                pass
        finally:
            stop.set()
            leaving()
    for worker in running:
        worker.result()


def build(lowered: jax.stages.Lowered) -> jax.stages.Compiled:
    """Compile a program for one of several workers."""
    return lowered.compile(_CPU_OPTIONS if backend.on_cpu() else None)


def workers(devices: Sequence[jax.Device]) -> int | None:
    """The threads that keep a CPU's devices busy. None for accelerators, which need but one."""
    return max(cores() // len(devices), 1) if backend.on_cpu() else None


def trials_at_once(jaxpr: Any) -> int:
    """How many copies of a program to run under one `vmap`."""
    # Under `vmap` a loop runs as long as its slowest trial, which a CPU cannot afford.
    if backend.on_cpu() and any(e.primitive.name == "while" for e in equations(jaxpr)):
        return 1
    arrays = [v.aval for e in equations(jaxpr) for v in e.outvars if hasattr(v.aval, "dtype")]
    largest = max(a.size * a.dtype.itemsize for a in arrays)
    return int(np.clip(lanes(2**21, 2**28) // largest, 1, MOST_TRIALS))


def can_shard(jaxpr: Any) -> bool:
    """Whether devices can share a program. Those of a CPU cannot take turns at LAPACK."""
    return not (backend.on_cpu() and any(e.primitive in _LAPACK for e in equations(jaxpr)))


@contextlib.contextmanager
def turn(jaxpr: Any) -> Iterator[None]:
    """Lock that serializes programs with batched LAPACK calls.

    Such a call blocks a thread of XLA's pool until other threads of that pool have done its parts.
    With one for each core none is left to do them.
    """
    if jaxpr not in _takes_turns:
        matrices = (e.invars[0].aval for e in equations(jaxpr) if e.primitive in _LAPACK)
        _takes_turns[jaxpr] = any(math.prod(x.shape[:-2]) > 1 for x in matrices)
    with contextlib.ExitStack() as held:
        if _takes_turns[jaxpr]:
            held.enter_context(_lapack_lock)
            held.enter_context(one_thread())
        yield


def equations(jaxpr: Any) -> Iterator[Any]:
    """Every equation of a traced program, those inside its loops and calls included."""
    for equation in jaxpr.eqns:
        yield equation
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple) else (value,):
                if hasattr(inner, "eqns"):
                    yield from equations(inner)


class _Pool(ThreadPoolExecutor):
    """Threads that work under the JAX settings, such as `enable_x64`, of the one that submits."""

    def __init__(self, workers: int, alone: bool = False) -> None:
        super().__init__(workers, initializer=setattr, initargs=(_thread, "busy", not alone))

    def submit[T](self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        settings = [(setting, setting.value) for setting in _SETTINGS]

        def task() -> T:
            with contextlib.ExitStack() as stack:
                for setting, value in settings:
                    if setting.value != value:
                        stack.enter_context(setting(value))
                return function(*args, **kwargs)

        return super().submit(task)


_shared_pool = functools.cache(lambda: _Pool(cores()))


def _on_cores(program: Any, blocks: list[PyTree], shared: tuple, static: dict) -> list[PyTree]:
    """JAX runs the programs of one thread in order, and those of different threads side by side."""
    run = _beside_others(program, blocks[0], shared, static)
    others = _shared_pool().map(run, blocks[1:])
    return [run(blocks[0]), *others]


def _beside_others(program: Any, example: PyTree, shared: tuple, static: dict) -> Callable:
    """The program as a function of a block like this one, which several threads may call."""
    leaves, structure = jax.tree.flatten((example, shared))
    kinds = ((np.shape(x), getattr(x, "dtype", None)) for x in leaves)
    if (jaxpr := _built.get(form := (program, structure, *kinds, *static.items()))) is None:
        staged = program.__wrapped__.trace(example, *shared, **static)
        staged.lower().compile()  # Here, or each thread would compile a copy.
        jaxpr = _built[form] = staged.jaxpr

    def run(block: PyTree) -> PyTree:
        with turn(jaxpr):
            result = program(block, *shared, **static)
            return jax.block_until_ready(result) if _takes_turns[jaxpr] else result

    return run


def _hosted[T](function: Callable[[PyTree], T], blocks: list[PyTree], shares: int) -> list[T]:
    """Python runs each block in a thread. After an error or an interruption they end at a pause."""
    if shares == 1:
        return [function(block) for block in blocks]
    stop = threading.Event()

    def run(block: PyTree) -> T:
        _thread.stop = stop
        if stop.is_set():
            raise CancelledError
        return jax.block_until_ready(function(block))

    try:
        return [*_shared_pool().map(run, blocks)]
    finally:
        stop.set()


def _stopped() -> bool:
    return hasattr(_thread, "stop") and _thread.stop.is_set()


def _staged(function: Callable, *example: PyTree) -> Partial:
    """A function that was made in a trace, in a form that the program can return."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*example)
    jaxpr, structure = closed.jaxpr, jax.tree.structure(shapes)

    def part(constants: list, *args: PyTree) -> PyTree:
        results = jax.core.eval_jaxpr(jaxpr, constants, *jax.tree.leaves(args))
        return jax.tree.unflatten(structure, results)

    def call(*args: PyTree) -> PyTree:
        with turn(jaxpr):
            return jax.block_until_ready(program(*args))

    program = compiled(part)
    return Partial(call, closed.consts)


def _cut(total: int, most: int) -> tuple[np.ndarray, int]:
    """The starts and the one size of the blocks. The last overlaps, so that all share a program."""
    size = -(-total // -(-total // most))
    return np.minimum(np.arange(0, total, size, dtype=np.int32), total - size), size


def _in_blocks[T](function: Callable[[PyTree], T], rows: PyTree, most: int | None) -> T:
    total = len(jax.tree.leaves(rows)[0])
    if most is None or total <= most:
        return function(rows)
    starts, size = _cut(total, most)

    def block(start: jax.Array) -> T:
        return function(jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, start, size), rows))

    results = lax.map(block, starts)
    return jax.tree.map(lambda x: _trimmed(lax.collapse(x, 0, 2), size, total), results)


@jax.jit(static_argnums=1)
def _join(blocks: list[PyTree], batch: tuple[int, ...]) -> Any:
    rows = jax.tree.map(
        lambda *x: _trimmed(jnp.concatenate(x), len(x[0]), math.prod(batch)), *blocks
    )
    return _shaped(rows, batch)


def _trimmed(rows: jax.Array, size: int, total: int) -> jax.Array:
    """The results of all blocks, without those that the last one repeats."""
    last = len(rows) - size
    return rows if len(rows) == total else jnp.concatenate([rows[:last], rows[last - total :]])


def _as_rows(problems: PyTree, convert: Callable) -> tuple[tuple[int, ...], PyTree]:
    batch = jax.tree.leaves(problems)[0].shape[:-1]
    shape = (math.prod(batch),)
    return batch, jax.tree.map(
        lambda x: convert(x).reshape(shape + x.shape[len(batch) :]), problems
    )


def _shaped[T](rows: T, batch: tuple[int, ...]) -> T:
    return jax.tree.map(lambda x: x.reshape(batch + x.shape[1:]), rows)


def one_thread(api: str | None = "blas") -> contextlib.AbstractContextManager:
    """A context in which BLAS, or with None OpenMP too, has no threads that spin against ours."""
    return threadpoolctl.threadpool_limits(1, api)


def is_traced() -> bool:
    """Whether this runs under `jit`, `vmap` or another transformation."""
    return jax.extend.core.find_top_trace(()) is not _NO_TRACE


def _is_direct() -> bool:
    return not is_traced() and backend.on_cpu()


def _can_share() -> bool:
    return _is_direct() and not getattr(_thread, "busy", False)
