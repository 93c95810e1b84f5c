"""`dpetl init`: draft a descriptor, and say what to do next."""

from __future__ import annotations

import logging
from argparse import Namespace
from pathlib import Path

from cartage_core.cli.output.dpetl import Output
from cartage_core.cli.output.printing import say
from cartage_core.config.secrets.masking import Masker
from cartage_core.datapackages.draft.package import draft_package
from cartage_core.errors import CartageError

_NEXT = """\
Read it: a column without 'anonymize' or 'drop: true' is published in clear. Then run:
  dpetl transform keygen >> .env    (once, if you have no key yet)
  dpetl validate
  dpetl transform"""


def run_init(arguments: Namespace) -> bool:
    """Whether all went well."""
    output = Output("init", verbose=arguments.verbose, quiet=arguments.quiet)
    folder, update, header_row = Path(arguments.folder), arguments.update, arguments.header_row
    try:
        with Masker().guard():
            written = draft_package(Path.cwd(), folder, output.log, update=update, header_row=header_row)
    except CartageError as error:
        output.error(error)
        return False
    except KeyboardInterrupt:
        output.log(logging.ERROR, "Interrupted.")
        return False
    say(f"Wrote {written.name}. {_NEXT}" if written else "The descriptor needs no change.")
    return True
