"""What `dulcet import` shows: a bar on a terminal, and a line for each call in a log."""

import time
from collections import Counter

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from dulcet.cli.terminal import printable
from dulcet.monitor.history.importing.plan import Outcome
from dulcet.monitor.history.importing.recording import Recording

_REFRESH_SECONDS = 0.1
_NOT_IMPORTED: dict[Outcome, str] = {
    "corrected": "corrected",
    "present": "already there",
    "too_old": "too old (a longer --retention-days would keep them)",
    "erased": "of erased speakers (--restore-erased would bring them back)",
    "failed": "failed",
}
_WITHOUT_A_SCORE: dict[Outcome, str] = {
    "unclear": "Not in the averages until you give --channel, or pick a talker on the dashboard",
    "unscored": "With no speech that could be scored",
}


class ImportProgress:
    """Use it as a context manager while the bar should show."""

    def __init__(self) -> None:
        self.counts: Counter[Outcome] = Counter()
        self._console = Console(stderr=True)
        self._bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=self._console,
            transient=True,
            # That would need a thread, and the calls could then not be shared among processes.
            auto_refresh=False,
        )
        self._task = self._bar.add_task("Opening history", total=None)
        self._stage, self._done, self._total = "", 0, 0
        self._undated, self._refreshed_at = 0, 0.0

    def __enter__(self) -> None:
        if self._console.is_terminal:
            self._bar.start()

    def __exit__(self, *_exception: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def stage(self, name: str, total: int) -> None:
        self._stage, self._done, self._total = name, 0, total
        self._bar.reset(self._task, description=name, total=total)

    def advance(self, recording: Recording) -> None:
        self._done += 1
        self._bar.advance(self._task)
        if time.monotonic() > self._refreshed_at + _REFRESH_SECONDS:
            self._refreshed_at = time.monotonic()
            self._bar.refresh()
        if self._stage == "Scoring" and not self._console.is_terminal:
            self._say(f"[{self._done}/{self._total}] {recording.file}")

    def outcome(self, outcome: Outcome, message: str = "") -> None:
        self.counts[outcome] += 1
        if message:
            self._say(f"{'Error' if outcome == 'failed' else 'Warning'}: {message}")

    def undated(self) -> None:
        self._undated += 1

    def warn(self, message: str) -> None:
        self._say(f"Warning: {message}")

    def summary(self) -> str:
        counts = self.counts
        imported = counts["imported"] + sum(counts[outcome] for outcome in _WITHOUT_A_SCORE)
        first = [f"Imported {imported} call{'' if imported == 1 else 's'}"]
        first += [f"{counts[key]} {words}" for key, words in _NOT_IMPORTED.items() if counts[key]]
        notes = [
            f"{words}: {counts[key]}" for key, words in _WITHOUT_A_SCORE.items() if counts[key]
        ]
        if self._undated:
            notes.append(
                f"With no date, and so in no day or week: {self._undated}. A copy seems to have "
                "set their files' times: give dates in a manifest, or add --trust-file-times"
            )
        return "\n".join([", ".join(first), *notes])

    def _say(self, line: str) -> None:
        if self._console.is_terminal:
            self._console.print(Text(printable(line)), soft_wrap=True)
        else:
            click.echo(printable(line), err=True)
