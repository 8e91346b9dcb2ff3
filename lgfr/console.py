"""Progress and notes, on standard error so that standard output holds only results."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

# Names and paths are users' text, never markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_SECONDS_BETWEEN_LOG_LINES = 30


def note(message: str) -> None:
    console.print(message)


@contextmanager
def progress(label: str, poll: Callable[[], tuple[int, int]]) -> Iterator[None]:
    """Show `poll()`'s (done, total) and the time left: a bar in a terminal, lines in a log."""
    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[count]}")
    bar = Progress(
        *columns,
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=300,
        refresh_per_second=2,
    )
    task = bar.add_task(label, total=None, count="")
    finished = threading.Event()

    def follow() -> None:
        logged = time.monotonic()
        while not finished.wait(0.5):
            done, total = poll()
            bar.update(task, completed=done, total=total or None, count=f"{done:,} of {total:,}")
            left = bar.tasks[0].time_remaining
            if bar.disable and left and time.monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES:
                note(f"{label}: {done:,} of {total:,}, {timedelta(seconds=int(left))} left")
                logged = time.monotonic()

    follower = threading.Thread(target=follow, daemon=True)
    with bar:
        follower.start()
        try:
            yield
        finally:
            finished.set()
            follower.join()
