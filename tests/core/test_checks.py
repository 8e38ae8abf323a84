"""Arrays of other libraries come through the one door with their values."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from jaxdr.core import checks
from jaxdr.core.errors import InputError

VALUES = np.array([[1.0, 0.0, -3.0], [0.0, 1.0, 0.5]])


class OnlyArray:
    def __array__(self, dtype=None, copy=None):
        return VALUES


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


FORMS = {
    "csr matrix": lambda: scipy.sparse.csr_matrix(VALUES),
    "coo array": lambda: scipy.sparse.coo_array(VALUES),
    "sparse rows": lambda: list(scipy.sparse.csr_array(VALUES)),
    "__array__": OnlyArray,
    "__dlpack__": lambda: OnlyDLPack(VALUES),
    "__dlpack__ bfloat16": lambda: OnlyDLPack(jnp.asarray(VALUES, jnp.bfloat16)),
    "mixed frame": lambda: pd.DataFrame(VALUES).astype({0: bool, 1: "Int64"}),
    "bfloat16": lambda: VALUES.astype(jnp.bfloat16),
    "float16": lambda: jnp.asarray(VALUES, jnp.float16),
    "big-endian": lambda: VALUES.astype(">f4"),
    "long double": lambda: VALUES.astype(np.longdouble),
}


@pytest.mark.parametrize("form", FORMS)
def test_foreign_arrays_keep_their_values(form):
    values = checks.array("x", FORMS[form]())
    assert values.dtype in (np.float32, np.float64)
    np.testing.assert_array_equal(jax.device_put(values), VALUES)


def test_lists_are_arrays_under_jit_too():
    np.testing.assert_array_equal(jax.jit(lambda x: checks.array("x", x))(VALUES.tolist()), VALUES)


def test_masked_elements_are_not_read():
    masked = np.ma.masked_equal([1, -999], -999)
    np.testing.assert_array_equal(checks.array("x", masked), [1, np.nan])


@pytest.mark.parametrize(
    "bad",
    [["1", "2"], [[1, 2], [3]], [1, None], pd.DataFrame({"a": [1], "b": ["2"]}), {"a": 1}],
    ids=repr,
)
def test_what_is_not_numbers_is_refused(bad):
    with pytest.raises(InputError, match=r"^x .*numbers"):
        checks.array("x", bad)
