"""RAAM models in safetensors files."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from jaxdr.core import InputError
from jaxdr.core.names import choose
from jaxdr.data import archive
from jaxdr.networks import raam

_KIND = "RAAM model"


def save_raam(path: str | Path, model: raam.RAAM) -> None:
    """Write a model's weights, words and kind of unit."""
    names = {units: name for name, units in raam.UNITS.items()}
    if model.units not in names:
        raise InputError(f"only a model with {' or '.join(raam.UNITS)} units can be saved")
    settings = {
        "words": model.words,
        "hidden": model.hidden,
        "units": names[model.units],
        "arity": model.arity if isinstance(model, raam.TreeRAAM) else None,
    }
    weights = nnx.to_pure_dict(nnx.state(model))
    _untrained(settings, weights, "this model")
    archive.save(path, _KIND, weights, settings)


def load_raam(path: str | Path) -> raam.RAAM:
    """Read what `save_raam` wrote."""
    weights, settings, _ = archive.load(path, _KIND, metadata=["words", "hidden", "units", "arity"])
    graph, state = nnx.split(_untrained(settings, weights, path))
    nnx.replace_by_pure_dict(state, {k: jnp.asarray(v, jnp.float32) for k, v in weights.items()})
    return nnx.merge(graph, state)


def _untrained(settings: dict[str, Any], weights: dict[str, Any], origin: object) -> raam.RAAM:
    """A model without values, once it is known that the weights fit it."""
    words, hidden, arity = settings["words"], settings["hidden"], settings["arity"]

    def build() -> raam.RAAM:
        key, units = jax.random.key(0), choose("units", settings["units"], raam.UNITS)
        if not isinstance(words, list | tuple):
            raise InputError("its words are not a list")
        if arity is None:
            return raam.SequenceRAAM(key, words, hidden, units)
        return raam.TreeRAAM(key, words, hidden, arity, units)

    try:
        model = jax.eval_shape(build)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    shapes = {name: x.shape for name, x in nnx.to_pure_dict(nnx.state(model)).items()}
    for name in sorted({*shapes, *weights}):
        found = weights[name].shape if name in weights else None
        if found != shapes.get(name):
            raise InputError(f"{origin}: {name} has shape {found}, but needs {shapes.get(name)}")
    return model
