"""A line on the terminal that says what is done, what is left and about how long that will take."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[float, str], None]
"""Takes the fraction of the work that is done, and words for it."""
_SECONDS_TO_JUDGE = 2.0


def time_left(elapsed: float, fraction: float) -> str:
    """The rest at the same pace, in words. It is empty until there is a pace to go by."""
    if elapsed < _SECONDS_TO_JUDGE or fraction <= 0.01:
        return ""
    seconds = elapsed * max(1 - fraction, 0) / fraction
    return (
        f"about {5 * (seconds // 5 + 1):.0f} s left" if seconds < 90 else f"about {seconds / 60:.0f} min left"
    )


@contextmanager
def progress_line(label: str, *, shown: bool) -> Iterator[Report]:
    """What updates the line. Nothing is written unless `shown`, and stderr is a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda fraction, words: None
        return
    from tqdm import tqdm

    start = time.monotonic()
    with tqdm(desc=label, total=1.0, leave=False, bar_format="{bar:12} {desc}", miniters=0) as bar:

        def report(fraction: float, words: str) -> None:
            left = time_left(time.monotonic() - start, fraction)
            bar.set_description_str(f"{label}: {', '.join(filter(None, (words, left)))}", refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)

        yield report
