"""`cartage profile`: the page that draws it. `pipelines/profile` gathers the facts."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from cartage_core.pipelines.commands.pages import write_page
from cartage_core.pipelines.profile import words


def write_profiles(profiles: list[dict[str, Any]], path: Path) -> None:
    filters = (words.subject, words.type_in_words, words.remarks, words.misfit_in_words, words.cut)
    write_page("profile.html.j2", {"profiles": profiles}, path, **{one.__name__: one for one in filters})
