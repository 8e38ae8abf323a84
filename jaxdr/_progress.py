"""Progress bars, on standard error or in a notebook."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import rich.console
import rich.progress


class Progress(rich.progress.Progress):
    """Bars that vanish when the work ends, and stay out of logs and pipes."""

    def __init__(self, show: bool = True) -> None:
        console = rich.console.Console(stderr=True)
        super().__init__(
            rich.progress.TextColumn("{task.description}"),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not (show and (console.is_terminal or console.is_jupyter)),
        )

    def task(self, description: str, total: int, done: int = 0) -> Callable[[int], None]:
        """Add a bar, and return the function that advances it."""
        task = self.add_task(description, total=total, completed=done, visible=total > 0)
        return lambda count: self.advance(task, count)

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Take the bars away while lines are printed to the same terminal."""
        shared = sys.stdout.isatty()
        if shared:
            self.stop()
        yield
        if shared:
            self.start()
