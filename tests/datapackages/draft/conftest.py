import pytest
import yaml

from tests.support.dpetl import Folder


class Steward(Folder):
    def init(self, files, *flags):
        self.save(files)
        return self.succeeds("init", "raw", *flags).text + self.text

    def save(self, files):
        for name, content in files.items():
            self.write(f"raw/{name}", content if isinstance(content, bytes) else content.encode())

    def edit(self, old, new):
        assert old in self.text
        self.write("datapackage.yaml", self.text.replace(old, new).encode())

    @property
    def text(self):
        return self.read("datapackage.yaml").decode()

    @property
    def resources(self):
        return yaml.safe_load(self.text)["resources"]

    @property
    def fields(self):
        return {field["name"]: field for field in self.resources[0]["schema"]["fields"]}

    @property
    def anonymized(self):
        return [name for name, field in self.fields.items() if field.get("anonymize") == {"method": "aes_siv"}]


@pytest.fixture
def steward(tmp_path):
    made = Steward(tmp_path / "City Data")
    made.write(".env", "ANONYMIZE_SECRET_KEY=a-key\n")
    return made
