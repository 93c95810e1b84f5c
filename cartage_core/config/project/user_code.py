"""Find the user's `module:function`, and leave the import system as it was."""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from cartage_core.config.yaml.model import mistake
from cartage_core.errors import CartageError, suggest


def _check_form(ref: str) -> str:
    module, _, name = ref.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), name]):
        raise mistake(f"'{ref}' is not of the form module:function", "For example: transforms.materials:is_active")
    return ref


FunctionRef = Annotated[str, AfterValidator(_check_form)]


@contextmanager
def project_imports(root: Path) -> Iterator[None]:
    """Put `root` first on the import path. Afterwards forget its modules, so that a reused worker sees edits."""
    before = set(sys.modules)
    sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        added = [name for name in list(sys.modules) if name not in before]
        for name in [name for name in added if _is_from(root, name)]:
            del sys.modules[name]
        sys.path.remove(str(root))


def _is_from(root: Path, name: str) -> bool:
    """A virtual environment inside the project does not count: its packages are not found through `root`."""
    top = name.partition(".")[0]
    spec = getattr(sys.modules.get(top), "__spec__", None)
    if spec is None or top in ("cartage_core", "cartage_dagster"):
        return False
    return spec.origin == str(root / f"{top}.py") or str(root / top) in (spec.submodule_search_locations or ())


def load_function(ref: str) -> Callable[..., Any]:
    """Call this inside `project_imports`."""
    module_name, _, name = ref.partition(":")
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        absent = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        hint = f"Expected {module_name.replace('.', '/')}.py in the project." if absent else "Fix that module."
        problem = f"cannot import '{ref}': {type(error).__name__}: {error}"
        raise CartageError(problem, hint, code="bad_user_code") from error
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        known = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise CartageError(f"'{module_name}' has no function '{name}'", suggest(name, known), code="bad_user_code")
    return function


def check_call(function: Callable[..., Any], ref: str, positional: int, keywords: Mapping[str, Any]) -> None:
    """Raise unless `function` accepts that many positional arguments and the keywords of its `with`."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-ins have none
        return
    try:
        signature.bind(*[None] * positional, **keywords)
    except TypeError as error:
        hint = f"Its signature is {ref.partition(':')[2]}({', '.join(signature.parameters)})."
        raise CartageError(f"'with' does not fit {ref}: {error}", hint, code="bad_user_code") from None
