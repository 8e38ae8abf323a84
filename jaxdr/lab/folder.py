"""The files of a run folder, and reading them back."""

import json
from pathlib import Path
from typing import Any

import xarray as xr

from jaxdr.core import InputError
from jaxdr.data.files import atomic, read_text
from jaxdr.lab import config as configs
from jaxdr.lab import environment

CONFIG, ENVIRONMENT, CHUNKS = "config.toml", "environment.json", "chunks"
RESULTS, SUMMARY, CLAIMS, REPORT = "results.nc", "summary.csv", "claims.csv", "report.html"


def load(folder: str | Path) -> xr.Dataset:
    """Read every trial of a finished run. None of the run's code is imported.

    Args:
        folder: The run folder.

    Returns:
        The dataset that `run` or `sweep` returned.

    Example:
        >>> def coin(key):
        ...     return {"heads": jax.random.bernoulli(key)}
        >>> _ = lab.sweep(coin, seed=0, trials=10, out="coins")
        >>> load("coins").heads.shape
        (10,)
    """
    path = Path(folder) / RESULTS
    read_environment(Path(folder))
    if not path.is_file():
        raise InputError(f"{folder}: the run is not finished; resume it from its {CONFIG}")
    try:
        return xr.load_dataset(path, engine="h5netcdf", decode_times=False, decode_timedelta=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be read as NetCDF: {error}") from None


def save(folder: Path, results: xr.Dataset) -> None:
    """Write results.nc."""
    # Through memory, since HDF5 does not recover from a full disk.
    with atomic(folder / RESULTS) as file:
        file.write(results.to_netcdf(engine="h5netcdf"))


def read_config(folder: Path, results: xr.Dataset) -> configs.Config:
    """The config that gave these results, with the text, figures and claims of config.toml."""
    ran = json.loads(results.attrs.get("grid", "{}"))
    ran |= {"study": results.attrs["study"], "seed": int(results.attrs["seed"])}
    ran |= {"trials": results.sizes["trial"]}
    return configs.read(folder / CONFIG).model_copy(update=ran)


def read_environment(folder: Path) -> dict[str, Any]:
    """Read environment.json, refusing a folder that this release cannot understand."""
    path = folder / ENVIRONMENT
    if not path.is_file():
        raise InputError(f"{folder}: not a run folder, as it has no {ENVIRONMENT}")
    try:
        recorded = json.loads(read_text(path))
        newer = recorded["format"] > environment.FORMAT
    except json.JSONDecodeError, KeyError, TypeError:
        raise InputError(f"{path}: damaged, or not written by jaxdr") from None
    if newer:
        raise InputError(f"{folder}: format {recorded['format']} needs a newer jaxdr")
    return recorded
