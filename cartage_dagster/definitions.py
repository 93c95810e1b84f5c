"""What `workspace.yaml` loads: the project at $CARTAGE_PROJECT_DIR, else the nearest one."""

from cartage_dagster.build import build_definitions
from cartage_dagster.deployment import project_folder

defs = build_definitions(project_folder())
