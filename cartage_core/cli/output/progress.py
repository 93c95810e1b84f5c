"""Progress on stderr: a bar on a terminal, and elsewhere a line now and then."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from cartage_core.cli.output.printing import escaped, say
from cartage_core.progress import OnProgress, Progress, Watcher

if TYPE_CHECKING:
    from rich.live import Live

_LINE_SECONDS = 10
_BAR_WIDTH = 20


@contextmanager
def progress(name: str, write: Callable[[str], None] = lambda line: say(line, err=True)) -> Iterator[OnProgress]:
    """What `Services.on_progress` is to be inside. `write` takes the lines. The bar is gone afterwards."""
    with ExitStack() as stack:
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            watcher = Watcher(_Bar(name, stack.enter_context(ExitStack())).show, every=0)
        else:
            watcher = Watcher(lambda now: write(f"{name}: {now.text}"), _LINE_SECONDS)
        yield stack.enter_context(watcher).begin


class _Bar:
    """It stays below whatever else is printed meanwhile."""

    def __init__(self, name: str, stack: ExitStack) -> None:
        self._name, self._stack = name, stack
        self._live: Live | None = None

    def show(self, now: Progress) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        if self._live is None:
            console = Console(file=sys.stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
            live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty())
            self._live = self._stack.enter_context(live)
        text = Text(escaped(f"{self._name}: {now.text}"))
        width = min(_BAR_WIDTH, max(self._live.console.width - len(text) - 1, _BAR_WIDTH // 4))
        row = Table.grid(padding=(0, 1))
        row.add_column(width=width, no_wrap=True)
        row.add_column(overflow="fold")
        row.add_row(ProgressBar(None if now.share is None else 1, now.share or 0, width), text)
        self._live.update(row, refresh=True)
