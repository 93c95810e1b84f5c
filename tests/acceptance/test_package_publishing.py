"""A package from a real mailbox and an HTTP server through to a commit, by the command and by Dagster."""

import gzip
import hashlib
import json
import re
import subprocess

import pytest

from tests.support.dpetl import Folder
from tests.support.github import TOKEN, served_github
from tests.support.imap import PASSWORD, Inbox, dovecot, mail
from tests.support.needs import BIN
from tests.support.web import web_site

pytestmark = pytest.mark.slow

DESCRIPTOR = """
name: city
resources:
  - name: payroll
    path: raw/payroll.csv
    encoding: windows-1252
    dialect: {delimiter: ;}
    dpetl_extract:
      mode: email
      criteria: {subject: Relatório de pessoal, date_gte: 2024-01-01}
    schema:
      fields:
        - {name: Nome, target: person, custom: {anonymize: {method: aes_siv}}}
        - {name: CPF, target: tax_id, anonymize: {method: '[###.***.***-**]'}}
        - {name: Órgão, target: unit}
      foreignKeys: [{fields: Órgão, reference: {resource: units, fields: code}}]
  - name: units
    path: raw/units.csv
    sources: [{method: get, path: '${env:UNITS_URL}', headers: {X-Key: '${env:API_KEY}'}}]
    dpetl_extract: {mode: api}
    schema:
      fields: [{name: code}, {name: name}]
dpetl_load: {owner: town, repo: open-data, level: orgs}
"""
PAYROLL = "Nome;CPF;Órgão\r\nInês Araújo;111.222.333-44;0010\r\n".encode("cp1252")
UNITS = "code,name\r\n0010,Saúde\r\n".encode()
PRIVATE = ("Araújo", "222.333", "the-api-key", PASSWORD, TOKEN)


class City(Folder):
    def run(self, program, *arguments):
        done = subprocess.run(
            [BIN / program, *arguments], cwd=self.root, env=self.environ, capture_output=True, text=True
        )
        output = done.stdout + done.stderr
        assert done.returncode == 0, output
        assert not [secret for secret in PRIVATE if secret in output]
        return output


@pytest.fixture
def city(tmp_path):
    city = City(tmp_path / "city")
    with dovecot() as server, web_site() as site, served_github(tmp_path / "github") as city.github:
        inbox = Inbox(server)
        inbox.deliver(mail("Relatório de pessoal", PAYROLL))
        site.serve("/units.csv", UNITS)
        city.environ |= {"GH_API_URL": city.github.url, "DAGSTER_DISABLE_TELEMETRY": "1", "HOME": str(tmp_path)}
        variables = {**inbox.environ, "GH_TOKEN": TOKEN, "UNITS_URL": site.url, "API_KEY": "the-api-key"}
        lines = [f"{name}='{value}'\n" for name, value in variables.items()]
        city.write(".env", "".join(lines) + city.run("dpetl", "transform", "keygen"))
        city.write("datapackages/city/datapackage.yaml", DESCRIPTOR)
        yield city


def check_publication(city):
    repository = city.github.repositories["town/open-data"]
    files = repository.files()
    assert (len(repository.subjects()), repository.private) == (2, True)
    assert set(files) == {"README.md", "datapackage.json", "data/payroll.csv.gz", "data/units.csv.gz"}
    assert gzip.decompress(files["data/units.csv.gz"]) == UNITS
    payroll = gzip.decompress(files["data/payroll.csv.gz"])
    assert re.fullmatch(rb"person,tax_id,unit\r\n[0-9a-f]{32},111\.\*\*\*\.\*\*\*-\*\*,0010\r\n", payroll)
    assert not re.search(rb"dpetl|headers|API_KEY", files["datapackage.json"])
    for resource in json.loads(files["datapackage.json"])["resources"]:
        assert resource["hash"] == f"sha256:{hashlib.sha256(files[resource['path']]).hexdigest()}"


def test_the_command_publishes_once_however_often_it_runs(city):
    for expected in ("Committed", "is up to date"):
        outputs = [city.run("dpetl", phase, "--verbose") for phase in ("extract", "transform", "load")]
        assert expected in outputs[-1]
        check_publication(city)


def test_dagster_materializes_raw_transformed_and_published_assets(city):
    output = city.run("dagster", "asset", "materialize", "-m", "cartage_dagster.definitions", "--select", "*")
    assets = re.findall(r"Materialized value (.+)\.", output)
    stages = [re.search("raw|transformed|published", asset) for asset in assets]
    assert [stage and stage[0] for stage in stages] == ["raw", "raw", "transformed", "transformed", "published"]
    check_publication(city)
