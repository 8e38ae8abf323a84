"""A model as the parameters to train, and the rest of its flax modules."""

import sys
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from jaxdr.core import InputError, pytree, static


@pytree
class Rest:
    """What a model's modules hold beside their `nnx.Param`s.

    Attributes:
        state: Batch statistics, random streams and other variables.
        graph: The modules' `nnx.GraphDef`.
        tree: The model's structure, with each module as a leaf.
    """

    state: PyTree
    graph: Any
    tree: Any = static()


def split(model: Any) -> tuple[PyTree, Rest | None]:
    """The model with each module replaced by its parameters, and the rest if it has modules."""
    # Importing flax is slow, and whoever has a module has done so.
    nnx = sys.modules.get("flax.nnx")
    kind = () if nnx is None else nnx.Pytree
    leaves, tree = jax.tree.flatten(model, lambda x: isinstance(x, kind))
    modules = {i: x for i, x in enumerate(leaves) if isinstance(x, kind)}
    rest = None
    if nnx and modules:
        graph, own, state = nnx.split(modules, nnx.Param, ...)
        leaves = [own.get(i, nnx.State({})) if i in modules else x for i, x in enumerate(leaves)]
        rest = Rest(state, graph, tree)
    params = jax.tree.unflatten(tree, leaves)
    kinds = [jnp.result_type(x) for x in jax.tree.leaves(params)]
    if not kinds or not all(jnp.issubdtype(kind, jnp.inexact) for kind in kinds):
        raise InputError(f"the model's parameters must be floats, not {[str(k) for k in kinds]}")
    # A Python number is weakly typed, and would be compiled for again once it is an array.
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), params), rest


def merge(params: PyTree, rest: Rest | None) -> Any:
    """Undo `split`, in new modules."""
    if rest is None:
        return params
    from flax import nnx

    leaves = rest.tree.flatten_up_to(params)
    own: Any = nnx.State({i: x for i, x in enumerate(leaves) if isinstance(x, nnx.State)})
    modules = nnx.merge(rest.graph, own, rest.state, copy=True)
    return rest.tree.unflatten(modules.get(i, x) for i, x in enumerate(leaves))


def changed(params: PyTree, rest: Rest | None, model: Any) -> tuple[PyTree, Rest | None]:
    """What a call has made of the variables of `model = merge(params, rest)`.

    Variables that it added, as `sow` does, are dropped: a loop's state cannot grow.
    """
    if rest is None:
        return params, rest
    new = dict(jax.tree.leaves_with_path(split(model)))
    return jax.tree.map_with_path(new.get, (params, rest))
