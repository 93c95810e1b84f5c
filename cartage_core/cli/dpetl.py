"""The `dpetl` command: its arguments. What does the work is imported once they are known to be good."""

from __future__ import annotations

import argparse
import sys
from typing import NoReturn

from cartage_core.cli.process import tune_process
from cartage_core.version import __version__

_SWITCHES = {
    ("-nv", "--no-validate"): "Validate nothing.",
    ("-ns", "--no-stop"): "Report invalid data, carry on and exit with 0.",
    ("-vb", "--validate-before"): "Validate the input first (transform and load).",
    ("--verbose", "--debug"): "Log details and tracebacks, also to dpetl.debug.log.",
    ("-q", "--quiet"): "Log warnings and errors only.",
}
_COMMANDS = {
    "init": "Draft datapackage.yaml for the raw files in a folder.",
    "extract": "Fetch the resources from APIs, commands and mail.",
    "validate": "Check the inputs, and write nothing.",
    "transform": "Rename, anonymize, validate and write the resources.",
    "load": "Publish the transformed package in one commit.",
}
_DESCRIPTOR = "A descriptor, or its folder. Repeatable. Default: ./datapackage.yaml, else datapackages/*/."


def main(argv: list[str] | None = None) -> NoReturn:
    """Exits with 0 for success, 1 for invalid data or any other failure, and 2 for wrong usage."""
    if argv is None:
        tune_process()
    arguments = _parse(argv)
    if arguments.action == "keygen":
        from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE, new_key

        print(f"{KEY_VARIABLE}={new_key()}")
        sys.exit(0)
    if arguments.command == "init":
        from cartage_core.cli.commands.dpetl_init import run_init

        sys.exit(0 if run_init(arguments) else 1)
    from cartage_core.cli.commands.dpetl_phases import run_phase

    sys.exit(0 if run_phase(arguments) else 1)


def build_parser() -> argparse.ArgumentParser:
    description = "Extract, transform and publish Data Packages."
    parser = argparse.ArgumentParser(prog="dpetl", description=description, allow_abbrev=False)
    parser.set_defaults(action=None, today_email=False, add_package_name=False, delay=0, dry_run=False, later=[])
    parser.add_argument("-d", "--descriptor", action="append", default=[], metavar="PATH", help=_DESCRIPTOR)
    _add_switches(parser, default=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    init, extract, validate, transform, load = (
        commands.add_parser(name, help=text, description=text, allow_abbrev=False) for name, text in _COMMANDS.items()
    )
    init.add_argument("folder", metavar="FOLDER", help="The folder of the raw files, inside the working directory.")
    init.add_argument("--update", action="store_true", help="Add new files and columns to the descriptor.")
    init.add_argument("--header-row", type=_whole, metavar="N", help="For files whose header is in doubt. 0 is none.")
    _add_switches(init, default=argparse.SUPPRESS)
    extract.add_argument("-t", "--today-email", action="store_true", help="Only mail that arrived today.")
    extract.add_argument("-a", "--add-package-name", action="store_true", help="Subjects are <package>_<file stem>.")
    extract.add_argument("--delay", type=_whole, default=0, metavar="N", help="Seconds to wait after each resource.")
    extract.add_argument("-d", action=_DelayOrDescriptor, metavar="N|PATH", help="--delay if whole, else --descriptor.")
    transform.add_argument("action", nargs="?", choices=["keygen"], help="Print a new ANONYMIZE_SECRET_KEY instead.")
    load.add_argument("--dry-run", action="store_true", help="Show what would change, and change nothing.")
    for command in (extract, validate, transform, load):
        flags = ["--descriptor"] if command is extract else ["-d", "--descriptor"]
        command.add_argument(*flags, dest="later", action="append", default=[], metavar="PATH", help=_DESCRIPTOR)
        _add_switches(command, default=argparse.SUPPRESS)  # so that a switch before the command stays on
    return parser


def _add_switches(parser: argparse.ArgumentParser, default: object) -> None:
    for flags, text in _SWITCHES.items():
        parser.add_argument(*flags, action="store_true", default=default, help=text)
    parser.add_argument("-v", "--version", action="version", version=f"dpetl {__version__}", help="Print the version.")


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    arguments.descriptor = [*arguments.descriptor, *arguments.later]
    if arguments.verbose and arguments.quiet:
        parser.error("--verbose and --quiet exclude each other")
    if arguments.validate_before and arguments.no_validate:
        parser.error("--validate-before and --no-validate exclude each other")
    if arguments.validate_before and arguments.command == "extract":
        parser.error("--validate-before does not apply to extract, which has no input to validate")
    if arguments.no_validate and arguments.command == "validate":
        parser.error("--no-validate does not apply to validate")
    if arguments.command == "init" and arguments.descriptor:
        parser.error("--descriptor does not apply to init, which writes in the working directory")
    return arguments


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError("give a whole number")
    return int(text)


class _DelayOrDescriptor(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, value: object, flag: object = None) -> None:
        if str(value).isdecimal():
            namespace.delay = int(str(value))
        else:
            namespace.later = [*namespace.later, value]
