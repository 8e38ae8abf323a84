"""Studies: a trial function and what the engine needs to know about it."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import importlib.util
import inspect
import json
import pkgutil
import sys
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
import pydantic

from jaxdr.core import InputError
from jaxdr.core.names import choose, unknown
from jaxdr.core.variants import Configured
from jaxdr.lab import studies
from jaxdr.lab.config import Cell, Config, Value, explain, validate

Count = Annotated[int, pydantic.Field(ge=1, lt=2**31)]
Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]
NonNegative = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]
# The ranges of a difference, and of a length or an error.
SIGNED, SIZE = (-np.inf, np.inf), (0, np.inf)

RESERVED = ("trial", "cell")
_neighbours: set[str] = set()


@dataclasses.dataclass(frozen=True)
class Study:
    """A function `trial(key, **params) -> {metric: array}`, with its options.

    Integer, boolean and string parameters are static and floats are traced. Annotations on the
    parameters, pydantic's constraints included, are checked before anything runs. A parameter that
    names a method, rule, learner or space has its settings too, such as `method.noise`.

    Attributes:
        trial: The function.
        methods: Parameters that choose how a problem is solved. They stay out of the key, so
            methods meet the same problems.
        static: Float parameters that set a shape, and so cannot be traced.
        files: Parameters that name input files or folders, whose hashes the run folder records.
        axes: The names of the axes of each metric that is an array.
        labels: The values along such an axis; by default 0, 1, 2, ...
        samples: Axes of repeated measurements within a trial, which summaries average over.
        ranges: The least and the greatest value that a metric could take, such as (0, 100) or
            (0, math.inf). They decide its interval: see `estimate`.
        gaussian: Metrics that are about Gaussian from trial to trial, since each is a mean of many
            parts and no trial can fail as a whole. They get Student's interval in any range.
        traceable: False for a trial that JAX cannot trace; it is called once for each key.
        batch_size: Trials under one `vmap`; by default chosen from the traced program.
        theory: `theory(**params) -> {name: number or array}`, values known without simulation.
            It is given the parameters that it names.
        findings: `{name: function of the results}`, numbers drawn from many cells, such as a fitted
            exponent. Claims can name them. One is NaN where the run lacks a cell that it selects.
        draw: `draw(results)` yields (caption, matplotlib Figure), for figures that a config cannot
            describe. Reports call it for built-in studies only.
    """

    trial: Callable[..., Mapping[str, Any]]
    methods: Sequence[str] = ("method",)
    static: Sequence[str] = ()
    files: Sequence[str] = ()
    axes: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    labels: Mapping[str, Sequence[Any]] = dataclasses.field(default_factory=dict)
    samples: Sequence[str] = ("query",)
    traceable: bool = True
    batch_size: int | None = None
    theory: Callable[..., Mapping[str, Any]] | None = None
    findings: Mapping[str, Callable[[Any], float]] = dataclasses.field(default_factory=dict)
    draw: Callable[[Any], Iterable[tuple[str, Any]]] | None = None
    ranges: Mapping[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    gaussian: Sequence[str] = ()

    def __call__(self, key: Any, **params: Any) -> Mapping[str, Any]:
        """Run one trial."""
        return self.trial(key, **params)

    def run(self, key: Any, cell: Cell, values: Mapping[str, list]) -> Mapping[str, Any]:
        """Run one trial of a cell. A setting such as `method.noise` goes with the name."""
        params, named = {k: v for k, v in cell.items() if "." not in k}, {}
        for owner in {name.partition(".")[0] for name in cell.keys() - params.keys()}:
            if not isinstance(params.get(owner), str):
                raise InputError(
                    f"{owner} has settings, so it must be a name, not {params.get(owner)}"
                )
            own = {k.partition(".")[2]: k for k in cell if k.startswith(f"{owner}.")}
            name = named[owner] = Configured(params[owner])
            name.settings, name.rivals = {s: cell[k] for s, k in own.items()}, values[owner]
            name.tried = {setting: values[k] for setting, k in own.items()}
        metrics = self(key, **params | named)
        for owner in (owner for owner, name in named.items() if not name.used):
            raise InputError(
                f"the settings of {owner} would have no effect: with {owner}={params[owner]} the "
                "study does not pass that name to a function of jaxdr that looks it up"
            )
        return metrics

    def measured(self, metrics: Any, parameters: Iterable[str]) -> dict[str, Any]:
        """A trial's metrics as arrays that can be stored. What could not be is refused at once."""
        if not isinstance(metrics, Mapping) or not metrics:
            raise InputError("a trial must return a dict of metrics, such as {'accuracy': 0.9}")
        axes = [axis for names in self.axes.values() for axis in names]
        taken, arrays = {*RESERVED, *parameters, *axes, *self.findings}, {}
        for name, value in metrics.items():
            if name in taken or not (isinstance(name, str) and name.isidentifier()):
                raise InputError(
                    f"a metric cannot be called {name!r}: use letters, digits and underscores, and "
                    f"not the name of a parameter, an axis, a finding, {' or '.join(RESERVED)}"
                )
            # A copy, since a trial in Python may fill the same buffer again.
            x = arrays[name] = jnp.asarray(value) if self.traceable else np.array(value)
            if not any(jnp.issubdtype(x.dtype, kind) for kind in (bool, jnp.integer, jnp.floating)):
                raise InputError(f"the metric {name} must be real or boolean, not {x.dtype}")
            if x.dtype.kind not in "biuf" or x.dtype == np.float16:  # NetCDF has no small floats.
                arrays[name] = x.astype(np.float32)
            if name in self.axes and len(self.axes[name]) != x.ndim:
                raise InputError(
                    f"the metric {name} has shape {x.shape}, but the study names axes "
                    f"{tuple(self.axes[name])}"
                )
        return arrays

    @functools.cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The named parameters after the key."""
        _, *rest = inspect.signature(self.trial).parameters.values() or [None]
        return {p.name: p for p in rest if p and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}

    def complete(self, cell: Cell) -> Cell:
        """Add the defaults that a config could have stated."""
        defaults = {name: p.default for name, p in self.parameters.items()}
        return {name: value for name, value in defaults.items() if isinstance(value, Value)} | cell

    def cells(self, config: Config) -> list[Cell]:
        """Every cell of a config, complete."""
        cells = [self.complete(cell) for cell in config.grid()]
        for name, parameter in self.parameters.items():
            if parameter.default is parameter.empty and any(name not in cell for cell in cells):
                raise InputError(f"the study needs the parameter {name!r}, in params or sweep")
        if len({digest(cell) for cell in cells}) < len(cells):
            raise InputError("cells lists the same parameters twice")
        return cells

    def predict(self, cell: Cell) -> Mapping[str, Any]:
        """The theory's values for a cell."""
        if self.theory is None:
            return {}
        wanted = inspect.getfullargspec(self.theory)
        named = {*wanted.args, *wanted.kwonlyargs}
        return self.theory(**{k: v for k, v in cell.items() if wanted.varkw or k in named})

    def fit(self, config: Config, base: Path) -> Config:
        """Check a config's parameters, make floats of whole numbers meant so, and find files."""
        floats = {
            name
            for table in (*config.cells, config.sweep)
            for name, values in table.items()
            if any(isinstance(v, float) for v in (values if isinstance(values, list) else [values]))
        }

        def fitted(name: str, value: Any) -> Any:
            if isinstance(value, list):
                return [fitted(name, each) for each in value]
            if name in self.files:
                return str((base / Path(str(value)).expanduser()).resolve())
            return self._checked(name, value, name in floats)

        def table(values: Cell) -> Cell:
            return {name: fitted(name, value) for name, value in values.items()}

        tables = {"params": table(config.params), "sweep": table(config.sweep)}
        return validate(config.data() | tables | {"cells": [*map(table, config.cells)]}, "config")

    def _checked(self, name: str, value: Value, among_floats: bool) -> Value:
        if name in RESERVED:
            raise InputError(f"a parameter cannot be called {name!r}: the results use that name")
        owner = name.partition(".")[0]
        if owner not in self.parameters and not inspect.getfullargspec(self.trial).varkw:
            raise unknown("parameter", owner, self.parameters)
        if name in self._adapters:
            try:
                return self._adapters[name].validate_python(value, strict=True)
            except pydantic.ValidationError as error:
                raise InputError(f"parameter {name}: {explain(error)}") from None
        default = self.parameters[name].default if name in self.parameters else None
        meant_float = among_floats or isinstance(default, float)
        return float(value) if meant_float and type(value) is int else value

    @functools.cached_property
    def _adapters(self) -> dict[str, pydantic.TypeAdapter]:
        """Validators for the parameters whose annotations describe config values."""

        def plain(hint: Any) -> bool:
            if typing.get_origin(hint) is typing.Literal:
                return True
            if typing.get_origin(hint) is Annotated:
                return plain(typing.get_args(hint)[0])
            parts = typing.get_args(hint)
            return all(map(plain, parts)) if parts else hint in (bool, int, float, str, type(None))

        hints = inspect.signature(self.trial, eval_str=True).parameters
        return {
            name: pydantic.TypeAdapter(hints[name].annotation)
            for name in self.parameters
            if plain(hints[name].annotation)
        }


def study(**options: Any) -> Callable[[Callable[..., Mapping[str, Any]]], Study]:
    """Decorate a trial function with the options of `Study`. A plain function needs none.

    Args:
        **options: Fields of `Study`, such as `methods`, `static`, `axes` or `traceable`.

    Returns:
        A decorator that makes a `Study`.

    Example:
        >>> @study(methods=["rule"])
        ... def trial(key, rule="hebb"):
        ...     return {"score": jax.random.uniform(key)}
    """
    return lambda trial: Study(trial, **options)


def as_study(trial: Any) -> Study:
    """Give a plain function the default options."""
    if not callable(trial):
        raise InputError(f"a study must be a function trial(key, **params), not {trial!r}")
    return trial if isinstance(trial, Study) else Study(trial)


def built_in() -> dict[str, str]:
    """The module of each built-in study, by name."""
    names = (module.name for module in pkgutil.iter_modules(studies.__path__))
    return {n.replace("_", "-"): f"{studies.__name__}.{n}" for n in names if not n.startswith("_")}


def find(name: str, base: Path) -> tuple[str, Study]:
    """Import a built-in study, or `file.py:function` relative to `base`, with its full name."""
    file, colon, function = name.rpartition(":")
    if not colon:
        return name, importlib.import_module(choose("study", name, built_in())).trial
    path = (base / file).resolve()
    spec = importlib.util.spec_from_file_location(f"jaxdr_study_{digest(str(path))}", path)
    if not path.is_file() or spec is None:
        raise InputError(f"study {name}: there is no Python file {path}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        with _importing_from(path.parent):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{path} failed on import: {type(error).__name__}: {error}") from error
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if function not in functions:
        raise unknown(f"function in {path}:", function, functions)
    return f"{path}:{function}", as_study(functions[function])


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let a study import its neighbours as they are now, as a script does in a new process."""
    for name in [name for name in sys.modules if name.partition(".")[0] in _neighbours]:
        del sys.modules[name]
    _neighbours.clear()
    importlib.invalidate_caches()
    known, writing = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True  # Cached bytecode can miss an edit within the same second.
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = writing
        for name in set(sys.modules) - known:
            module = vars(sys.modules[name]) if "." not in name else {}
            homes = module.get("__path__") or [module.get("__file__")]
            if any(home and Path(home).parent == folder for home in homes):
                _neighbours.add(name)


def digest(value: Any) -> str:
    """A hash of plain values that is the same in every process."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
