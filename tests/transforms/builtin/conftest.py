import polars as pl
import pytest

from cartage_core.config.project.steps import StepSpec
from cartage_core.config.project.user_code import project_imports
from cartage_core.config.secrets.references import References
from cartage_core.config.secrets.variables import read_variables
from cartage_core.config.yaml.model import parse
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.contracts.steps import StepContext
from cartage_core.records import Batch
from cartage_core.transforms.builtin import build_builtin


@pytest.fixture
def step(workspace):
    """Build a step from its YAML."""

    def build(text, created=None, withheld=()):
        spec = parse(StepSpec, read_yaml(workspace.write("step.yaml", text), "step.yaml"), "a step")
        variable = References(workspace.root, environ=read_variables(workspace.root)).variable
        return build_builtin(spec, StepContext(workspace.root, 100, (created or {}).__getitem__, variable, withheld))

    with project_imports(workspace.root):
        yield build


@pytest.fixture(params=["columns", "dicts"])
def batch(request):
    """Make a batch from columns, as a file gives it and as a map step leaves it."""

    def make(**columns):
        frame = pl.DataFrame(columns)
        read = Batch.of(frame, "in.csv", range(2, len(frame) + 2))
        return read if request.param == "columns" else read.with_data(read.rows)

    return make
