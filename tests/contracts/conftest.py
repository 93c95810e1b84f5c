import pytest

from cartage_core import registry
from cartage_core.config.project.user_code import project_imports
from tests.support.adapters import PLUGIN_PACKAGE, plugin_entry_points


@pytest.fixture(scope="module", autouse=True)
def _plugins(tmp_path_factory):
    """The plugins, as an installer would leave them on the path."""
    site = tmp_path_factory.mktemp("site-packages")
    (info := site / "acme_cartage-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme-cartage\nVersion: 1.0\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, points in plugin_entry_points().items():
            print(f"[{group}]", *(f"{name} = {value}" for name, value in points.items()), sep="\n", file=file)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.syspath_prepend(PLUGIN_PACKAGE)
        registry._entry_points.cache_clear()
        yield
    registry._entry_points.cache_clear()


@pytest.fixture
def importable(workspace):
    """For adapters that are built outside a command."""
    with project_imports(workspace.root):
        yield
