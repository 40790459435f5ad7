"""The progress bar."""

import multiprocessing
import sys
import threading
from dataclasses import dataclass
from time import monotonic

from rase_core.hookspecs import hookimpl
from rase_core.protocols.events import RoundResult, Run

LONG_FIT_SECONDS = 2.0
_ERRORS = ("validation_error", "oob_error", "training_error")


def someone_is_watching() -> bool:
    """Return whether this is the foreground of a terminal or a notebook, not a log or a worker."""
    in_foreground = (
        threading.current_thread() is threading.main_thread()
        and multiprocessing.parent_process() is None
    )
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_foreground and (in_notebook or getattr(sys.stderr, "isatty", bool)())


@dataclass(frozen=True)
class ProgressBar:
    """An observer that shows the contests decided and the time left, on standard error.

    Parameters
    ----------
    delay : float
        Seconds for which a fit runs before the bar appears.
    leave : bool
        Whether the bar stays once the fit has ended.
    """

    delay: float
    leave: bool

    @hookimpl
    def rase_fit_start(self, run: Run) -> None:
        """Start the clock."""
        run.notes["bar_due"] = monotonic() + self.delay

    @hookimpl
    def rase_progress(self, run: Run, done: int, total: int) -> None:
        """Draw the bar once it is due, so that a short fit never pays for tqdm."""
        if (bar := run.notes.get("bar")) is not None:
            bar.total = total
            bar.update(done - bar.n)
        elif monotonic() >= run.notes["bar_due"]:
            from tqdm import tqdm

            run.notes["bar"] = tqdm(
                desc=run.record.estimator,
                initial=done,
                total=total,
                unit="contest",
                leave=self.leave,
            )

    @hookimpl
    def rase_round_end(self, run: Run, result: RoundResult) -> None:
        """Show the round's error, preferring one measured on unseen rows."""
        name = next((name for name in _ERRORS if name in result.metrics), None)
        if name and (bar := run.notes.get("bar")) is not None:
            bar.set_postfix({name: result.metrics[name]}, refresh=False)

    @hookimpl(tryfirst=True)
    def rase_fit_end(self, run: Run, error: BaseException | None) -> None:
        """Close the bar. A fit that stopped iterating early is complete all the same."""
        if (bar := run.notes.pop("bar", None)) is not None:
            if error is None:
                bar.total = bar.n
            bar.close()
