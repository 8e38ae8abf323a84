import pytest

from jaxdr import lab
from jaxdr.lab import config, figures


@pytest.mark.parametrize(("ignore", "lengths"), [([], [3, 3]), (["queries"], [6])])
def test_an_ignored_parameter_does_not_split_a_line(ignore, lengths):
    def trial(key, size, queries):
        return {"cost": 2.0 * size}

    cells = [{"size": size, "queries": 8 if size < 4 else 2} for size in range(1, 7)]
    results = lab.sweep(trial, seed=0, trials=2, cells=cells)
    spec = {"x": "size", "y": "cost", "ignore": ignore}
    settings = config.Config.model_validate(
        {"study": "own.py:trial", "seed": 0, "trials": 2, "figures": [spec]}
    )
    ((_, figure),) = figures.draw(settings, {"run": results})
    assert [len(line.get_xdata()) for line in figure.axes[0].lines] == lengths
