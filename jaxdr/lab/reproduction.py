"""Run every experiment, and gather their claims on one page."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import jax
import pandas as pd

from jaxdr._progress import Progress
from jaxdr.core.names import choose
from jaxdr.data.outputs import Outputs
from jaxdr.data.tables import csv_text
from jaxdr.lab import catalog, claims, execution, folder, reports, sweeps, trials
from jaxdr.lab import config as configs
from jaxdr.lab.placement import Request
from jaxdr.lab.results import resample_findings

_FILES = ("index{}.html", "claims{}.csv")


class Reproduction(NamedTuple):
    """What `reproduce` found.

    Attributes:
        page: The index page.
        claims: A row for each claim, with its `experiment` and that run's `folder`.
        errors: The message of each experiment that failed. The others went on.
    """

    page: Path
    claims: pd.DataFrame
    errors: dict[str, str]


def reproduce(
    names: Iterable[str] = (),
    out: str | Path = "runs",
    *,
    quick: bool = False,
    force: bool = False,
    progress: bool = True,
) -> Reproduction:
    """Run or resume experiments, and write index.html and claims.csv beside their folders.

    Args:
        names: Names from `experiments()`; by default all.
        out: The folder that holds the run folders.
        quick: Run the small versions, which test few claims. Their index is index-quick.html.
        force: Replace an index or a table of claims that `reproduce` did not leave there.
        progress: Show progress bars, and each name as its turn comes.
    """
    known = catalog.experiments()
    chosen = {name: choose("experiment", name, known) for name in names} or known
    folders, errors, outputs = {}, {}, Outputs("reproduce", force=force)
    files = [Path(out, name.format("-quick" if quick else "")) for name in _FILES]
    outputs.check(*filter(Path.exists, files))
    for number, (name, path) in enumerate(chosen.items(), 1):
        if progress:
            Progress().console.print(f"{number}/{len(chosen)} {name}", highlight=False)
        try:
            plan, usual = sweeps.plan_of(path, quick=quick)
            results = execution.in_folder(plan, Request(None, Path(out, usual)), progress)
            folders[name] = Path(results.attrs["folder"])
        except OSError:
            raise
        except Exception as error:
            errors[name] = f"{type(error).__name__}: {error}"
        jax.clear_caches()
    table, page = _index(folders, Path(out), errors)
    Path(out).mkdir(parents=True, exist_ok=True)
    for path, contents in zip(files, (page, csv_text(table)), strict=True):
        outputs.write(path, contents)
    return Reproduction(files[0], table, errors)


def _index(
    folders: Mapping[str, Path], out: Path, errors: dict[str, str]
) -> tuple[pd.DataFrame, str]:
    """The claims of finished runs of built-in experiments, as a table and as a page."""
    tables, experiments = [], []
    for name, where in folders.items():
        config, results = configs.read(where / folder.CONFIG), folder.load(where)
        tested = claims.judge(config, results)["holds"] != "untested"
        metrics = [claim.metric for claim, ran in zip(config.claims, tested, strict=True) if ran]
        results = resample_findings(trials.find(config.study, where)[1], results, metrics)
        place = Path(os.path.relpath(where, out)).as_posix()
        tables.append(claims.judge(config, results).assign(experiment=name, folder=place))
        experiments.append({"name": name, "title": config.title, "report": f"{place}/report.html"})
    columns = ["experiment", *claims.COLUMNS, *claims.DETAILS, "folder"]
    table = pd.concat(tables or [pd.DataFrame(columns=columns)], ignore_index=True)[columns]
    return table, reports.PAGES.get_template("index.html").render(
        title="Reproductions",
        experiments=experiments,
        claims=reports.readable(table, claims.INTERVALS),
        errors=errors,
    )
