"""What may be said of an exception from the user's function."""

from __future__ import annotations

import traceback
from pathlib import Path

from cartage_core.contracts.steps import StepContext


def described(error: BaseException, ref: str, context: StepContext, text: str | None = None) -> str:
    """Its type and text. Where the pipeline anonymizes, the text may hold a clear value in a form that no mask would
    recognise, so its file and line stand in for it.
    """
    kind, text = f"{ref}: {type(error).__name__}", str(error) if text is None else text
    if not context.withheld:
        return f"{kind}: {text}"
    kind += _place(error, context.root)
    context.show_withheld(f"{kind}: {text}")
    return f"{kind} (its text may quote an anonymized field; --show-values prints it)"


def _place(error: BaseException, root: Path) -> str:
    """The last line of the project's own code on the way to it, or else the line in the function that was called."""
    lines = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)][1:]
    own = [(file.relative_to(root), line) for file, line in lines if file.is_relative_to(root)]
    own = [(file, line) for file, line in own if "site-packages" not in file.parts]
    if not lines:
        return ""
    file, line = own[-1] if own else (Path(lines[0][0].name), lines[0][1])
    return f" at {file.as_posix()}:{line}"
