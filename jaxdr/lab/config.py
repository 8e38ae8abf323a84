"""Configs: their schema, and reading, overriding and writing them."""

import itertools
import math
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
import tomli_w
from pydantic import Field, NonNegativeFloat, PositiveInt

from jaxdr.core import InputError
from jaxdr.core.names import unknown
from jaxdr.data.files import read_text

MAX_CELLS = 100_000
MAX_TRIALS = 100_000_000
MAX_CONFIG_BYTES = 2**24
QUICK_TRIALS = 4

Value = bool | int | float | str
Cell = dict[str, Any]


def _value(value: Any) -> Value:
    if not isinstance(value, Value) or (isinstance(value, float) and math.isnan(value)):
        raise ValueError(f"must be a number, a string, true or false, not {value!r}")
    return value


_Scalar = Annotated[Any, pydantic.AfterValidator(_value)]
_Trials = Annotated[int, Field(ge=1, le=MAX_TRIALS)]
_Sweep = dict[str, Annotated[list[_Scalar], Field(min_length=1)]]


_PARAMETERS = ("params", "sweep", "cells", "where")


def _dotted(table: Any) -> Any:
    """TOML reads `method.noise` as a table within a table. Here it is one name."""
    if not isinstance(table, dict):
        return [*map(_dotted, table)] if isinstance(table, list) else table
    flat: dict[str, Any] = {}
    for name, value in table.items():
        nested = isinstance(value, dict) and value
        flat |= {f"{name}.{k}": v for k, v in value.items()} if nested else {name: value}
    return flat


class _Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return (
            {k: _dotted(v) if k in _PARAMETERS else v for k, v in data.items()}
            if isinstance(data, dict)
            else data
        )


class Claim(_Table):
    """A published or promised value, and the measurement to hold against it.

    Attributes:
        claim: The statement, in words.
        source: Who made it.
        metric: A metric of the trials, or one of the study's findings.
        where: The cells that it is about; a list names several. All of them must hold.
        trials: The fewest trials that test it; by default, the config's.
        statistic: How the trials of a cell are summed up.
        note: What a reader should know, such as why it does not hold.
    """

    claim: str
    source: str
    metric: str
    where: dict[str, Any] = {}
    trials: PositiveInt | None = None
    statistic: Literal["mean", "median", "min", "max"] = "mean"
    at_least: float | None = None
    at_most: float | None = None
    above: float | None = None
    below: float | None = None
    near: float | None = None
    tolerance: NonNegativeFloat | None = None
    note: str = ""

    @pydantic.model_validator(mode="after")
    def _one_expectation(self) -> Self:
        if [self.at_least, self.at_most, self.above, self.below, self.near].count(None) != 4:
            raise ValueError("needs exactly one of at_least, at_most, above, below and near")
        if (self.near is None) != (self.tolerance is None):
            raise ValueError("near and tolerance go together")
        return self


class Figure(_Table):
    """A figure of one metric. Parameters that vary and are not named here get a colour each.

    Attributes:
        x: A parameter, an axis of the metric, or another metric.
        y: The metric, or several to draw together.
        dash: A parameter shown by the style of line; in a heat map, the vertical axis.
        panel: A parameter with a panel for each value.
        theory: One of the study's predictions, drawn over the measurements.
        where: Show only these values of parameters.
        ignore: Parameters that need not be told apart, such as a number of queries.
    """

    x: str
    y: str | list[str]
    caption: str = ""
    kind: Literal["line", "bar", "heatmap"] = "line"
    dash: str | None = None
    panel: str | None = None
    theory: str | None = None
    theory_label: str = "theory"
    where: dict[str, Any] = {}
    ignore: list[str] = []
    x_label: str | None = None
    y_label: str | None = None
    log_x: bool = False
    log_y: bool = False

    @property
    def metrics(self) -> list[str]:
        """The metrics drawn."""
        return [self.y] if isinstance(self.y, str) else self.y


class Quick(_Table):
    """What `--quick` changes."""

    trials: _Trials | None = None
    params: dict[str, _Scalar] = {}
    sweep: _Sweep = {}
    cells: list[dict[str, _Scalar]] | None = None


class Config(_Table):
    """An experiment. Each of `cells` is run at every point of `sweep`."""

    study: str
    title: str = ""
    description: str = ""
    seconds: PositiveInt | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    trials: _Trials = 100
    batch_size: PositiveInt | None = None
    params: dict[str, _Scalar] = {}
    sweep: _Sweep = {}
    cells: list[dict[str, _Scalar]] = []
    quick: Quick | None = None
    figures: list[Figure] = []
    claims: list[Claim] = []

    @pydantic.model_validator(mode="after")
    def _sound_grid(self) -> Self:
        size = math.prod(self.shape.values())
        if size > MAX_CELLS or size * self.trials > 10 * MAX_TRIALS:
            cells = f"{size:,}" if size < 10**18 else "over 1e18"
            raise ValueError(
                f"the grid has {cells} cells of {self.trials:,} trials; the limits are "
                f"{MAX_CELLS:,} cells and {10 * MAX_TRIALS:,} trials in all"
            )
        for name, values in self.sweep.items():
            if name in self.params or name in self.listed:
                raise ValueError(f"{name} is in sweep and also in params or cells; keep one")
            if len({isinstance(value, str) for value in values}) > 1:
                raise ValueError(f"sweep.{name} mixes numbers and strings")
            if len(set(values)) < len(values):
                raise ValueError(f"sweep.{name} lists a value twice")
        return self

    @property
    def listed(self) -> list[str]:
        """The parameters that `cells` set."""
        return list(dict.fromkeys(name for cell in self.cells for name in cell))

    @property
    def varied(self) -> list[str]:
        """The parameters that label the results."""
        return [*self.listed, *self.sweep]

    @property
    def shape(self) -> dict[str, int]:
        """The length of each dimension of the grid."""
        listed = {"cell": len(self.cells)} if self.cells else {}
        return listed | {name: len(values) for name, values in self.sweep.items()}

    def grid(self) -> list[Cell]:
        """The parameters of every cell, in the order of `shape`."""
        return [
            self.params | cell | dict(zip(self.sweep, point, strict=True))
            for cell in self.cells or [{}]
            for point in itertools.product(*self.sweep.values())
        ]

    def data(self) -> dict[str, Any]:
        """The config as plain values."""
        plain = self.model_dump(exclude_defaults=True)
        return {"study": self.study, "seed": self.seed, "trials": self.trials} | plain

    def toml(self) -> str:
        """The config as TOML."""
        return tomli_w.dumps(self.data(), multiline_strings=True)


def validate(data: Mapping[str, Any], origin: object) -> Config:
    """Check plain values; `origin` starts the error message."""
    try:
        return Config.model_validate(data)
    except pydantic.ValidationError as error:
        raise InputError(f"{origin}: {explain(error)}") from None


def explain(error: pydantic.ValidationError) -> str:
    """The first fault that pydantic found, in one line."""
    fault = error.errors()[0]
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] not in ("value_error", "missing"):
        message += f", not {fault['input']!r}"
    place = ".".join(map(str, fault["loc"]))
    return f"{place}: {message}" if place else message


def read(path: Path) -> Config:
    """Read and check a TOML file."""
    try:
        return validate(tomllib.loads(read_text(path, MAX_CONFIG_BYTES)), path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        clash = str(error).startswith(("Cannot overwrite", "Cannot mutate"))
        hint = '; beside method = ..., quote a setting: "method.noise" = ...' if clash else ""
        raise InputError(f"{path}: not valid TOML: {error}{hint}") from None


def assignments(texts: Iterable[str]) -> dict[str, Any]:
    """Parse KEY=VALUE texts. A value is TOML, or else a bare string."""
    changes = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set {text}: write it as KEY=VALUE, such as trials=100")
        try:
            changes[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = value.strip()
    return changes


def override(config: Config, changes: Mapping[str, Any], quick: bool = False) -> Config:
    """Apply `--quick`, then `--set`.

    A key is `seed`, `trials`, `batch_size`, `cells`, a parameter or its setting, bare or after
    `params.` or `sweep.`. A list is swept and any other value is fixed, wherever it stood before.
    """
    data = config.model_dump(exclude={"quick"})
    steps: list[tuple[str, Any]] = []
    if quick:
        small = config.quick or Quick()
        steps += [("trials", small.trials or min(config.trials, QUICK_TRIALS))]
        steps += [] if small.cells is None else [("cells", small.cells)]
        steps += [*small.params.items(), *small.sweep.items()]
    for key, value in [*steps, *changes.items()]:
        if key in ("seed", "trials", "batch_size", "cells"):
            data[key] = value
            continue
        name = key.removeprefix("params.").removeprefix("sweep.")
        if key.startswith("sweep.") and not isinstance(value, list):
            value = [value]
        home, other = ("sweep", "params") if isinstance(value, list) else ("params", "sweep")
        data[home][name] = value
        data[other].pop(name, None)
        cells = [{k: v for k, v in cell.items() if k != name} for cell in data["cells"]]
        cells = list({tuple(cell.items()): cell for cell in cells}.values())
        data["cells"] = cells if any(cells) else []
    return validate(data, "--set")
