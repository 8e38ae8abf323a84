"""Compile a program and keep every CPU core busy with it.

XLA splits each operation of a loop over the cores, which for the small operations of our models
costs more than it gains. So on a CPU each core runs a whole copy of the program on its own share
of the problems.
"""

import contextlib
import functools
import math
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.extend.core
import numpy as np
import threadpoolctl
from jaxtyping import PyTree

T = TypeVar("T")

_CPU_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
_LINEAR_ALGEBRA = {value for name, value in vars(jax.lax.linalg).items() if name.endswith("_p")}
_SETTINGS = [value for value in vars(jax).values() if isinstance(value, type(jax.enable_x64))]
_linear_algebra_lock = threading.Lock()
# Weak, since JAX keeps a compiled program for as long as its jaxpr lives.
_batched = weakref.WeakKeyDictionary[Any, bool]()
_thread = threading.local()
with jax.core.eval_context():
    _NO_TRACE = jax.extend.core.find_top_trace(())


def on_cpu() -> bool:
    """Whether programs run on the CPU."""
    return jax.default_backend() == "cpu"


def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cpu_options() -> dict[str, Any] | None:
    """XLA options for a program that runs on one core, or None on an accelerator."""
    return _CPU_OPTIONS if on_cpu() else None


def compiled(*static: str) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Decorate like `jax.jit`, given the names of the static arguments, which are keywords.

    A direct call is compiled with `cpu_options`; inside a trace JAX allows no options.
    """

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        nested = jax.jit(function, static_argnames=static)
        direct = jax.jit(function, static_argnames=static, compiler_options=_CPU_OPTIONS)

        programs: dict[Any, Any] = {}

        def program(args: tuple, kwargs: dict) -> Any:
            traced = args, {name: value for name, value in kwargs.items() if name not in static}
            leaves, structure = jax.tree.flatten(traced)
            form = structure, *(getattr(x, "shape", ()) for x in leaves), *map(kwargs.get, static)
            if form not in programs:
                staged = direct.trace(*args, **kwargs)
                staged.lower()  # This loads LAPACK, whose threads `turn` can only then limit.
                programs[form] = staged.jaxpr
            return programs[form]

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> T:
            if not _direct_on_cpu():
                return nested(*args, **kwargs)
            if not hasattr(_thread, "busy"):
                return direct(*args, **kwargs)
            if not _has_batched_linear_algebra(jaxpr := program(args, kwargs)):
                return direct(*args, **kwargs)
            with turn(jaxpr):
                return jax.block_until_ready(direct(*args, **kwargs))

        return call

    return decorate


def over_cores(
    function: Callable[..., T], problems: PyTree, *args: Any, least: int, **kwargs: Any
) -> T:
    """Call `function(problems, *args, **kwargs)`, with the problems shared among the cores.

    In a trace, on an accelerator, or for few problems, it is a plain call.

    Args:
        function: A function from `compiled`, whose results have one row for each problem.
        problems: A pytree whose leaves share their first axis.
        *args: Passed whole to every call.
        least: The fewest problems that are worth a core.
        **kwargs: Passed whole to every call.
    """
    leaves, structure = jax.tree.flatten(problems)
    total = len(leaves[0])
    shares = min(cores(), total // least) if total >= 2 * least else 1
    if shares < 2 or hasattr(_thread, "busy") or not _direct_on_cpu():
        return function(problems, *args, **kwargs)

    # Shares have one shape, so one compile; they overlap where the problems do not divide evenly.
    size = -(-total // shares)
    host = [np.asarray(x) for x in leaves]

    def start(first: int) -> PyTree:
        begin = min(first, total - size)
        share = jax.tree.unflatten(structure, [x[begin : begin + size] for x in host])
        return function(share, *args, **kwargs)

    # JAX runs the programs of one thread in order, and those of different threads side by side.
    others = _shared_pool().map(start, range(size, total, size))
    _thread.busy = True
    try:
        own = start(0)
    finally:
        del _thread.busy
    return _join([own, *others], total)


class Pool(ThreadPoolExecutor):
    """Threads whose tasks run under the JAX settings of the thread that submits them.

    A context such as `jax.enable_x64` holds for its own thread alone.
    """

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        settings = [(setting, setting.value) for setting in _SETTINGS]

        def task() -> T:
            with contextlib.ExitStack() as stack:
                for setting, value in settings:
                    if setting.value != value:
                        stack.enter_context(setting(value))
                return function(*args, **kwargs)

        return super().submit(task)


def pool(workers: int) -> Pool:
    """Threads that each stand for a core, so `over_cores` divides no work further inside them."""
    return Pool(workers, initializer=setattr, initargs=(_thread, "busy", True))


@contextlib.contextmanager
def turn(jaxpr: Any) -> Iterator[None]:
    """What a thread must hold while it runs this program beside others.

    A batched LAPACK call blocks a thread of XLA's pool until other threads of that pool have done
    its parts. With one such call for each core none is left to do them, so these take turns.
    """
    if not _has_batched_linear_algebra(jaxpr):
        yield
        return
    with _linear_algebra_lock, one_blas_thread():
        yield


def one_blas_thread() -> contextlib.AbstractContextManager:
    """A context for when every core has work: BLAS's own threads would spin against ours."""
    return threadpoolctl.threadpool_limits(1, "blas")


def linear_algebra(jaxpr: Any) -> Iterator[Any]:
    """The equations of a traced program that call LAPACK on a CPU."""
    return (equation for equation in equations(jaxpr) if equation.primitive in _LINEAR_ALGEBRA)


def _has_batched_linear_algebra(jaxpr: Any) -> bool:
    if jaxpr not in _batched:
        operands = (equation.invars[0].aval for equation in linear_algebra(jaxpr))
        _batched[jaxpr] = any(math.prod(operand.shape[:-2]) > 1 for operand in operands)
    return _batched[jaxpr]


def equations(jaxpr: Any) -> Iterator[Any]:
    """Every equation of a traced program, those inside its loops and calls included."""
    for equation in jaxpr.eqns:
        yield equation
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple) else (value,):
                if hasattr(inner, "eqns"):
                    yield from equations(inner)


@jax.jit(static_argnums=1)
def _join(shares: list[PyTree], total: int) -> PyTree:
    def rows(*parts: jax.Array) -> jax.Array:
        overlap = sum(map(len, parts)) - total
        return jax.numpy.concatenate([*parts[:-1], parts[-1][overlap:]])

    return jax.tree.map(rows, *shares)


@functools.cache
def _shared_pool() -> Pool:
    return pool(cores())


def _direct_on_cpu() -> bool:
    return jax.extend.core.find_top_trace(()) is _NO_TRACE and on_cpu()
