"""Variables such as `ANONYMIZE_SECRET_KEY`: those of the process, laid over the nearest `.env`."""

from __future__ import annotations

import os
from pathlib import Path

from cartage_core.errors import CartageError, Location


def read_variables(folder: Path) -> dict[str, str]:
    """`.env` is looked for in `folder` and above it. A value may be a reference: `References.variable` resolves it."""
    from dotenv import dotenv_values

    folder = folder.absolute()
    path = next((one / ".env" for one in (folder, *folder.parents) if (one / ".env").is_file()), None)
    try:
        values = dotenv_values(path, encoding="utf-8-sig") if path else {}
    except (OSError, UnicodeDecodeError):
        raise CartageError("cannot read it", "Save it as readable UTF-8.", location=Location(str(path))) from None
    return {**{name: value for name, value in values.items() if value is not None}, **os.environ}
