"""From the forms of words to arbitrary meanings, through units that the words share."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
import xarray as xr
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from jaxdr import plot, train
from jaxdr.lab.trials import SIGNED, Count, Fraction, NonNegative, study
from jaxdr.networks import words as model
from jaxdr.theory import coding as theory

UNITS_PER_WORD = np.arange(1, 9)
NOISE_SIZES = [0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0]
SET_WORDS, CYCLES, SMOOTHED, READINGS, LEFT_OUT = 1000, 60, 11, 10, 2
Metrics = dict[str, Array]


def _theory(words_per_unit: int, density: float) -> dict[str, Any]:
    return {
        "predicted_false": [
            theory.false_sememe(int(u), words_per_unit, density) for u in UNITS_PER_WORD
        ]
    }


def _word_sets(key: PRNGKeyArray, words_per_unit: int, density: Any) -> Metrics:
    """Keep the first deals of the sets, to give each word one unit, two units and so on."""
    lexicon_key, sets_key = jax.random.split(key)
    lexicon = model.random_lexicon(lexicon_key, SET_WORDS, density=density)
    sets = model.word_sets(sets_key, SET_WORDS, len(UNITS_PER_WORD), words_per_unit)
    deal = jnp.arange(sets.shape[1]) * len(UNITS_PER_WORD) // sets.shape[1]
    read = lax.map(lambda u: model.supported(sets & (deal < u), lexicon), UNITS_PER_WORD)
    has = lexicon.meanings > 0
    return {"false_sememes": read.mean((1, 2), where=~has), "true_sememes": read.mean(where=has)}


def _removals(key: PRNGKeyArray, net: "model.Reader") -> Metrics:
    """Remove each hidden unit in turn."""
    each = jnp.eye(net.machine.hidden, dtype=bool), jax.random.split(key, net.machine.hidden)
    right = lax.map(lambda x: model.accuracy(x[1], model.remove_units(net, x[0]), READINGS), each)
    return {
        "removal_errors": 1 - right,
        "without_a_unit": right.mean(),
        "words_lost": (right == 0).sum(1).mean(),
        "words_touched": (right < 1).any(0).mean(),
    }


def _relearning(key: PRNGKeyArray, net: "model.Reader", noise: Any, optimizer: Any) -> Array:
    """Blur the weights and retrain all words but two. Gives the record, with those two last."""
    order_key, blur_key, learn_key = jax.random.split(key, 3)
    order = jax.random.permutation(order_key, len(net.lexicon))
    done = model.retrain(
        learn_key, model.blur(blur_key, net, noise), net.lexicon[order[:-LEFT_OUT]],
        epochs=CYCLES + 1, optimizer=optimizer, record=True,
    )  # fmt: skip
    return done.history["right"][:, order]


def _from_level(curve: Array, level: Array) -> Array:
    """The part of a learning curve that starts where its running mean first reaches a level."""
    reached = jnp.convolve(curve, jnp.ones(SMOOTHED) / SMOOTHED, "same") >= level
    return lax.dynamic_slice_in_dim(curve, jnp.append(reached, True).argmax(), CYCLES + 1)


def _draw(results: xr.Dataset) -> Iterator[tuple[str, Any]]:
    errors = results["removal_errors"]
    first = errors.isel(dict.fromkeys(errors.dims[:-2], 0)).dropna("word", how="all")
    figure, (ax,) = plot.panels()
    image = ax.imshow(first.dropna("removed", how="all"), cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="share of readings wrong")
    ax.set(xlabel="word", ylabel="hidden unit removed")
    ax.locator_params(integer=True)
    ax.grid(False)
    yield "Errors of the first network. Local units would give one dark square in each row.", figure


@study(
    gaussian=("retrained", "not_retrained", "first_learning", "blurred", "false_sememes"),
    ranges=dict.fromkeys(["head_start", "recovery"], SIGNED),
    methods=("rule", "noise", "rate"),
    axes={
        **dict.fromkeys(["false_sememes", "predicted_false"], ("units_per_word",)),
        **dict.fromkeys(["retrained", "not_retrained", "first_learning"], ("cycle",)),
        "blurred": ("noise_size",),
        "removal_errors": ("removed", "word"),
    },
    labels={"units_per_word": UNITS_PER_WORD.tolist(), "noise_size": NOISE_SIZES},
    theory=_theory,
    draw=_draw,
    batch_size=1,
)
def trial(
    key: PRNGKeyArray,
    rule: Literal["boltzmann", "backpropagation"] = "boltzmann",
    words: Annotated[int, pydantic.Field(gt=LEFT_OUT, le=1000)] = 20,
    hidden: Count = 20,
    density: Fraction = 0.2,
    epochs: Annotated[int, pydantic.Field(gt=4 * CYCLES, lt=2**31)] = 2000,
    noise: NonNegative = 1.2,
    rate: NonNegative = 0.5,
    damages: Count = 10,
    words_per_unit: Annotated[int, pydantic.Field(ge=1, le=SET_WORDS)] = 5,
) -> Metrics:
    """Wire word sets for 1,000 words. Then teach a network `words` words, damage it and retrain it.

    Retraining is gradient descent at `rate`. `first_learning` is a new network under the same
    descent, from the cycle at which it is as good as the damaged one.
    """
    keys, descent = jax.random.split(key, 9), train.sgd(rate)
    lexicon = model.random_lexicon(keys[0], words, density=density)
    net = model.train(keys[1], lexicon, hidden, rule=rule, epochs=epochs).model
    blurred = lax.map(
        lambda size: model.accuracy(keys[2], model.blur(keys[3], net, size), READINGS).mean(),
        jnp.array(NOISE_SIZES),
    )
    records = lax.map(
        lambda own: _relearning(own, net, noise, descent), jax.random.split(keys[4], damages)
    )
    retrained, others = (part.mean((0, 2)) for part in jnp.split(records, [words - LEFT_OUT], 2))
    novice = model.train(
        keys[5], lexicon[:-LEFT_OUT], hidden,
        rule=rule, epochs=epochs // 4, optimizer=descent, record=True,
    )  # fmt: skip
    first = _from_level(novice.history["right"].mean(1), retrained[0])
    return {
        "learned": model.accuracy(keys[6], net).mean(),
        "blurred": blurred,
        "retrained": retrained,
        "not_retrained": others,
        "first_learning": first,
        "head_start": (retrained - first)[CYCLES // 2],
        "recovery": others[-1] - others[0],
        **_removals(keys[7], net),
        **_word_sets(keys[8], words_per_unit, density),
    }
