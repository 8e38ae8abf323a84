"""RAAM models in files, checked against the shapes that their settings call for."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from jaxdr.core import InputError, checks
from jaxdr.core.names import choose
from jaxdr.data import archive, reading, writing
from jaxdr.networks import raam

_SETTINGS = ("words", "hidden", "units", "arity")


def save_raam(path: str | Path, model: raam.RAAM) -> None:
    """Write a model as `save` does, once its weights are known to be finite and to fit it."""
    writing.write(path, _checked(*_parts(model), "this model"))


def load_raam(path: str | Path) -> raam.RAAM:
    """Read a RAAM as `load` does, and refuse anything else."""
    return opened(path, archive.load(path, writing.RAAM))


def opened(path: str | Path, contents: archive.Archive) -> raam.RAAM:
    """The model in a file of any format."""
    if contents.version == 1:
        return _checked(contents.metadata, contents.arrays, path)
    model = reading.read(path, contents)
    try:
        settings, weights = _parts(model)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return _checked(settings, weights, path)


def _parts(model: raam.RAAM) -> tuple[dict[str, Any], dict[str, Any]]:
    if not isinstance(model, raam.RAAM):
        raise InputError(f"expected a RAAM, not a {type(model).__name__}")
    settings = {name: getattr(model, name, None) for name in _SETTINGS}
    names = [name for name, units in raam.UNITS.items() if units == settings["units"]]
    if not names:
        raise InputError(f"only a model with {' or '.join(raam.UNITS)} units can be saved")
    return settings | {"units": names[0]}, nnx.to_pure_dict(nnx.state(model))


def _checked(settings: dict[str, Any], weights: dict[str, Any], origin: object) -> raam.RAAM:
    """A model with these weights, if they fit it."""
    if missing := [name for name in _SETTINGS if name not in settings]:
        raise InputError(f"{origin}: this {writing.RAAM} lacks {', '.join(missing)}")
    words, hidden, arity = settings["words"], settings["hidden"], settings["arity"]

    def build() -> raam.RAAM:
        key, units = jax.random.key(0), choose("units", settings["units"], raam.UNITS)
        if not isinstance(words, list | tuple):
            raise InputError("its words are not a list")
        if arity is None:
            return raam.SequenceRAAM(key, words, hidden, units)
        return raam.TreeRAAM(key, words, hidden, arity, units)

    try:
        graph, state = nnx.split(jax.eval_shape(build))
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    shapes = {name: x.shape for name, x in nnx.to_pure_dict(state).items()}
    for name in sorted({*shapes, *weights}):
        found = getattr(weights.get(name), "shape", None)
        if found is None or found != shapes.get(name):
            raise InputError(f"{origin}: {name} has shape {found}, but needs {shapes.get(name)}")
        checks.finite(f"{origin}: array {name!r}", weights[name])
    nnx.replace_by_pure_dict(state, {k: jnp.asarray(v, jnp.float32) for k, v in weights.items()})
    return nnx.merge(graph, state)
