"""What `jaxdr run` prints."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import typer
import xarray as xr

from jaxdr.cli.common import duration
from jaxdr.lab import claims, folder, machine, reports, statistics

MAX_ROWS = 200


def results(run: xr.Dataset) -> list[str]:
    """Print a run's tables, its claims and the path of its report. Return the claims' verdicts."""
    where = Path(run.attrs["folder"])
    summary = statistics.summary(run)
    _table(summary, summary.attrs["intervals"])
    _table(reports.findings(run))
    judged = reports.readable(claims.judge(folder.read_config(where, run), run), claims.INTERVALS)
    for row in judged.to_dict("records"):
        spread = f" +- {row['tolerance']}" if row["tolerance"] else ""
        values = f"expected {row['expected']}{spread}, measured {row['measured'] or 'nothing'}"
        typer.echo(f"{row['holds']:>8}  {row['claim']} ({values})")
    typer.echo(f"\nReport: {where / 'report.html'}")
    return judged["holds"].tolist()


def forecast(dry: xr.Dataset) -> None:
    """Print a dry run."""
    cells, totals = statistics.table(dry), dry.attrs
    cells["run_bytes"] = cells["run_bytes"].map(machine.size, na_action="ignore")
    cells["run_seconds"] = cells["run_seconds"].map(duration, na_action="ignore")
    left = cells["run_trials"]
    names = {"trials": "trials left", "batch_size": "in a batch", "bytes": "memory of a batch"}
    names |= {"seconds": "run time"}
    _table(cells.rename(columns={f"run_{old}": new for old, new in names.items()}))
    peak = machine.size(totals["bytes"]) if totals["bytes"] else "not measured"
    lines = {
        "cells": f"{len(cells):,}, with {left.sum():,} trials left",
        "compiles": totals["compiles"],
        "devices": f"{totals['devices']}, with {totals['workers']} worker threads",
        "memory": f"{peak}, of a budget of {machine.size(totals['budget'])} on each device",
        "time": f"about {duration(totals['seconds'])}, from timing {totals['timed_cells']} of "
        f"{(left > 0).sum():,} cells",
        "folder": f"{totals['folder']} (nothing was written)",
    }
    for name, text in lines.items():
        typer.echo(f"{name:9}{text}")


def _table(table: pd.DataFrame, intervals: Mapping[str, Sequence[str]] = {}) -> None:
    if len(table) and len(table.columns):
        text = reports.readable(table, intervals).to_string(index=False, max_rows=MAX_ROWS)
        typer.echo(text + "\n")
