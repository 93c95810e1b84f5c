import hashlib
import json

import pytest

from tests.support.dpetl import folder, waits  # noqa: F401


@pytest.fixture
def written(folder):  # noqa: F811
    """Leaves files and a descriptor as a transform does."""

    def write(files, at=".", resource=(), **keys):
        resources = []
        for number, (path, content) in enumerate(files.items()):
            folder.write(f"{at}/{path}", content)
            stats = {"hash": f"sha256:{hashlib.sha256(content).hexdigest()}", "bytes": len(content)}
            resources.append({"name": f"r{number}", "path": path, **stats, **dict(resource)})
        descriptor = {"name": "p", "resources": resources, "updated_at": "2026-01-01T00:00:00", **keys}
        folder.write(f"{at}/datapackage.json", json.dumps(descriptor, indent=2).encode())

    return write
