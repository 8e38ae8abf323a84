"""A run's tables and its self-contained HTML report."""

import base64
import io
import json
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import xarray as xr

from jaxdr import plot
from jaxdr.core import InputError
from jaxdr.core.names import choose
from jaxdr.data.files import write_atomically
from jaxdr.data.outputs import Outputs
from jaxdr.data.tables import csv_text
from jaxdr.lab import claims, figures, folder, statistics
from jaxdr.lab import config as configs

MAX_ROWS = 2000
_FORMATS = {name: name for name in ("pdf", "svg", "png")}
PAGES = jinja2.Environment(loader=jinja2.PackageLoader("jaxdr.lab", "pages"), autoescape=True)


def report(
    *folders: str | Path,
    out: str | Path | None = None,
    export: Iterable[str] = (),
    force: bool = False,
) -> Path:
    """Rebuild a run's report, or compare several runs. None of their code is imported.

    Args:
        *folders: Run folders.
        out: The page to write; by default report.html in the folder, or comparison.html beside
            the first of several.
        export: Formats, of pdf, svg and png, in which to save the figures beside the page.
        force: Replace files that are not an earlier report's.

    Returns:
        The path of the page.

    Example:
        >>> def coin(key):
        ...     return {"heads": jax.random.bernoulli(key)}
        >>> _ = lab.sweep(coin, seed=0, trials=10, out="coins")
        >>> report("coins", export=["pdf"]).name
        'report.html'
    """
    if not folders:
        raise InputError("name at least one run folder")
    formats = [choose("figure format", name, _FORMATS) for name in export]
    paths = [Path(path) for path in folders]
    runs = {str(path): folder.load(path) for path in paths}
    setups = {name: folder.read_config(Path(name), run) for name, run in runs.items()}
    if len(studies := {config.study for config in setups.values()}) > 1:
        raise InputError(
            f"only runs of one study can be compared, not {', '.join(sorted(studies))}"
        )
    own = paths[0] / folder.REPORT if len(runs) == 1 else None
    page = Path(out or own or paths[0].parent / "comparison.html")
    read = [path / name for path in paths for name in (folder.RESULTS, folder.CONFIG)]
    outputs = Outputs("report", read, force or bool(own and page.resolve() == own.resolve()))
    outputs.check(page)
    files = _files(page, runs, setups, formats)
    outputs.check(*files)
    for path, contents in files.items():
        outputs.write(path, contents)
    return page


def write(where: Path, config: configs.Config, results: xr.Dataset) -> None:
    """Write summary.csv, claims.csv and report.html."""
    write_atomically(where / folder.SUMMARY, csv_text(statistics.summary(results)))
    write_atomically(where / folder.CLAIMS, csv_text(claims.judge(config, results)[claims.COLUMNS]))
    page = where / folder.REPORT
    write_atomically(page, _files(page, {str(where): results}, {str(where): config}, [])[page])


def readable(table: pd.DataFrame, intervals: Mapping[str, Sequence[str]] = {}) -> pd.DataFrame:
    """A table as text. `intervals` names the ends that join a mean in its column."""
    shown, ends = {}, {end for pair in intervals.values() for end in pair}
    for name in table:
        if name in intervals:
            triples = table[[name, *intervals[name]]].itertuples(index=False)
            shown[name] = [
                _number(mean) + ("" if pd.isna(low) else f" [{_number(low)}, {_number(high)}]")
                for mean, low, high in triples
            ]
        elif name not in ends:
            shown[name] = [_number(value) for value in table[name]]
    return pd.DataFrame(shown).rename(columns=lambda name: name.replace("_", " "))


def findings(results: xr.Dataset) -> pd.DataFrame:
    """The values that the study drew from many cells."""
    rows = [(k, float(v)) for k, v in results.items() if v.attrs.get("role") == "finding"]
    return pd.DataFrame(rows, columns=["finding", "value"]).dropna()


def _number(value: Any) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e6 else f"{value:.4g}"


def _files(
    path: Path,
    runs: Mapping[str, xr.Dataset],
    setups: Mapping[str, configs.Config],
    formats: list[str],
) -> dict[Path, str | bytes]:
    """The contents of a page and of its exported figures."""
    config, images = next(iter(setups.values())), []
    files: dict[Path, str | bytes] = {}
    with plot.style():
        for number, (caption, figure) in enumerate(figures.draw(config, runs), 1):
            for kind in formats:
                files[path.with_name(f"{path.stem}-figure-{number}.{kind}")] = _render(figure, kind)
            images.append((caption, base64.b64encode(_render(figure, "svg")).decode()))

    def joined(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(tables, names=["run"]).reset_index("run")
        return table if len(runs) > 1 else table.drop(columns="run")

    summaries = {name: statistics.summary(run) for name, run in runs.items()}
    intervals = {k: v for each in summaries.values() for k, v in each.attrs["intervals"].items()}
    summary = joined(summaries)
    judged = joined({name: claims.judge(setups[name], run) for name, run in runs.items()})
    files[path] = PAGES.get_template("report.html").render(
        title=config.title or config.study,
        config=config,
        images=images,
        claims=readable(judged, claims.INTERVALS),
        findings=readable(joined({name: findings(run) for name, run in runs.items()})),
        summary=readable(summary.head(MAX_ROWS), intervals),
        cells=len(summary),
        runs=[
            {
                "name": name,
                "command": _command(own, Path(name)),
                "config": own,
                "environment": folder.read_environment(Path(name)),
                "fixed": json.loads(runs[name].attrs["params"]),
            }
            for name, own in setups.items()
        ],
    )
    return files


def _command(config: configs.Config, where: Path) -> str:
    file, colon, _ = config.study.rpartition(":")
    if colon and not file.endswith(".py"):
        return f"Repeat the call of lab.sweep on {config.study}, with the settings below."
    if configs.read(where / folder.CONFIG).data() != config.data():
        return f"{folder.CONFIG} has been edited since this run. Its settings were those below."
    return shlex.join(["jaxdr", "run", str(where / folder.CONFIG)])


def _render(figure: Any, suffix: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, metadata={"Date": None} if suffix == "svg" else None)
    return buffer.getvalue()
