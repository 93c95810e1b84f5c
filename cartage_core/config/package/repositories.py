"""Where the packages of a project are published. No two may have the same place."""

from __future__ import annotations

from cartage_core.config.package.descriptor import Package
from cartage_core.errors import CartageError


class Repositories:
    """The repositories, and the folders in them, that packages have claimed by their `dpetl_load`."""

    def __init__(self) -> None:
        self._claimed: dict[str, Package] = {}

    def claim(self, package: Package) -> None:
        """Raise if another package has its place. One with no `repo` and no `path` is committed where it lies."""
        load = package.load
        if load is None or not load.enabled or not (load.repo or load.path):
            return
        repository = f"{load.owner}/{load.repo}".lower() if load.repo else "."
        place = f"{repository}/{load.path}" if load.path else repository
        first = self._claimed.setdefault(place, package)
        if first.path != package.path:
            problem = f"{place} is also the {'folder' if load.path else 'repository'} of {first.at()}"
            hint = "Give each package its own 'repo' or 'path'; they would delete each other's files."
            raise CartageError(problem, hint, location=load.at("path" if load.path else "repo"), code="output_clash")
