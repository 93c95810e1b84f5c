"""A YAML document that is, or holds, a list of rows."""

from cartage_core.config.package.publishable import jsonable
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.tables.file import TableFile
from cartage_core.tables.grid import read_document
from cartage_core.tables.layout import InputTable, Layout


def read_yaml_table(file: TableFile, layout: Layout) -> InputTable:
    return read_document(jsonable(read_yaml(file.path, file.name)), "yaml", file, layout)
