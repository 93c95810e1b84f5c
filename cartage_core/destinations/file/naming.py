"""The name of a run's output."""

from __future__ import annotations

import datetime as dt
import glob
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from cartage_core.tables.compression import split_name


@dataclass(frozen=True)
class OutputName:
    template: str
    ext: str
    pipeline: str = "{pipeline}"
    run_id: str = "{run_id}"
    retry: bool = False
    date: str = field(default_factory=lambda: f"{dt.datetime.now(dt.UTC):%Y%m%d}")

    def __str__(self) -> str:
        """A retry sends only the repaired records, so it must not take the place of the whole output."""
        name = self._filled(self.run_id, self.date)
        if not self.retry or self.is_unique:
            return name
        stem, suffix = _split(name)
        return f"{stem}.retry-{self.run_id}{suffix}"

    @property
    def is_unique(self) -> bool:
        """Whether each run has a file of its own."""
        return self._filled("a", "") != self._filled("b", "")

    @property
    def pattern(self) -> str:
        """A glob for the last part of the name in any run, retries included."""
        stem, suffix = _split(PurePosixPath(self._filled("\0", "\0")).name)
        return re.sub("\0+", "*", glob.escape(f"{stem}\0{suffix}"))

    def _filled(self, run_id: str, date: str) -> str:
        return self.template.format(pipeline=self.pipeline, ext=self.ext, run_id=run_id, date=date)


def _split(name: str) -> tuple[str, str]:
    """`a.b.csv.gz` gives `a.b` and `.csv.gz`."""
    suffix = "".join(PurePosixPath(name).suffixes[-2 if split_name(name)[1] else -1 :])
    return name.removesuffix(suffix), suffix
