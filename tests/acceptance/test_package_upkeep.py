"""A package from the first raw file to the third month's, with no schema written by hand."""

import csv
import gzip
import io
import re

import dagster as dg
import pytest

from cartage_dagster import build_definitions
from tests.support.assets import materialize
from tests.support.dpetl import Folder, waits  # noqa: F401
from tests.support.github import served_github

HEADER = "Servidor;Documento;Lotação;Valor Líquido;Pago em"
JANUARY = f"""\
Prefeitura de Exemplo;;;;
Emitido por Zenobia Quill, 862.883.667-57;;;;
;;;;
{HEADER}
José da Conceição;529.982.247-25;0010;1.234,50;20/01/2026
Oficina Azul;16.727.230/0001-97;0020;980,00;05/01/2026
""".encode("cp1252")
FEBRUARY = f"""\
Prefeitura de Exemplo;;;;
Corrigido no Excel;;;;
;;;;
{HEADER.upper()}
José da Conceição;529.982.247-25;0010;1.300,00;20/02/2026
""".encode("utf-8-sig")
MARCH = f"""\
Prefeitura de Exemplo

{HEADER};Ref
Bo Chen;39053344705;0030;12,50;20/03/2026;111.444.777-35
""".encode("cp1252")
NUMBERS = ("86288366757", "52998224725", "16727230000197", "39053344705", "11144477735")
NAMES = ("Zenobia", "Concei", "Chen")


class Steward(Folder):
    """Keeps all that was logged."""

    log = ""

    def dpetl(self, *arguments, **options):
        ran = super().dpetl("--verbose", *arguments, **options)
        self.log += ran.text
        return ran

    def publish_by_command(self):
        return all(self.dpetl(command).code == 0 for command in ("validate", "transform", "load"))

    def publish_in_dagster(self):
        definitions = build_definitions(self.root)
        validated = materialize(definitions, dg.AssetSelection.checks_for_assets("folha/raw/folha"))
        published = materialize(definitions)
        self.log += validated.log + published.log
        assert validated.checks["folha/raw/folha:schema_valid"].passed == published.success
        return published.success


def unpacked(files):
    return {name: (gzip.decompress(file) if name.endswith(".gz") else file).decode() for name, file in files.items()}


@pytest.mark.slow
@pytest.mark.usefixtures("waits")
@pytest.mark.parametrize("publish", [Steward.publish_by_command, Steward.publish_in_dagster])
def test_three_months_of_untidy_exports(tmp_path, monkeypatch, publish):
    steward = Steward(tmp_path / "folha")
    with served_github(tmp_path / "github") as github:
        steward.environ |= github.environ
        for name, value in github.environ.items():
            monkeypatch.setenv(name, value)
        steward.write(".env", steward.succeeds("transform", "keygen").out)
        steward.write("raw/Folha 01-2026.csv", JANUARY)
        steward.write("raw/Folha 02-2026.csv", FEBRUARY)
        steward.succeeds("init", "raw")
        load = b"dpetl_load: {owner: acme, repo: folha, level: orgs}  # agreed with the mayor\n"
        steward.write("datapackage.yaml", steward.read("datapackage.yaml") + load)
        assert publish(steward)
        repository = github.repositories["acme/folha"]
        february, head = unpacked(repository.files()), repository.head

        steward.write("raw/Folha 03-2026.csv", MARCH)
        assert not publish(steward) and repository.head == head
        steward.succeeds("init", "raw", "--update")
        assert publish(steward)
        march, head = unpacked(repository.files()), repository.head
        assert publish(steward) and repository.head == head

    assert set(march) == {"README.md", "datapackage.json", "data/folha.csv.gz"}
    header, *rows = csv.reader(io.StringIO(march["data/folha.csv.gz"]))
    assert header == ["servidor", "documento", "lotacao", "valor_liquido", "pago_em", "ref"]
    assert [row[2:5] for row in rows] == [
        ["0010", "1.234,50", "20/01/2026"],
        ["0020", "980,00", "05/01/2026"],
        ["0010", "1.300,00", "20/02/2026"],
        ["0030", "12,50", "20/03/2026"],
    ]
    assert rows[0][:2] == rows[2][:2] and [len(row[5]) for row in rows] == [0, 0, 0, 32]
    assert load in steward.read("datapackage.yaml")

    kept = [steward.read(name).decode() for name in ("datapackage.yaml", "datapackage.json", "dpetl.debug.log")]
    everything = re.sub(r"[./-]", "", "\n".join([*february.values(), *march.values(), *kept, steward.log]))
    assert [value for value in (*NUMBERS, *NAMES) if value in everything] == []
