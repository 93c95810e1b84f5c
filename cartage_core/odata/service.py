"""One service of a connected system: sessions with it, and its metadata, live or as the project has saved it."""

from __future__ import annotations

import re
from contextlib import closing
from pathlib import Path

from cartage_core.contracts.calls import CallFailed
from cartage_core.contracts.context import RunContext
from cartage_core.errors import CartageError, Location
from cartage_core.odata.logon import Logon
from cartage_core.odata.metadata import Metadata, parse_metadata
from cartage_core.odata.replies import Reply
from cartage_core.odata.session import Session
from cartage_core.odata.settings import SERVICE, ODataSettings
from cartage_core.storage.atomic import Replacement


class Service:
    """One service of a connected system. Making it touches nothing."""

    def __init__(self, settings: ODataSettings, name: str, root: Path) -> None:
        self.name, self._root = name, root
        self.file = f"sap/{re.sub(r'[/;=]', '_', name)}.edmx"
        self._logon = Logon(settings, root)

    def bind(self, context: RunContext) -> None:
        self._logon.refused = context.services.refused_logons

    def session(self) -> Session:
        return Session(self._logon, self.name)

    def metadata(self, *, live: bool) -> Metadata:
        """Unless it must be `live`, the saved file serves, if there is one."""
        if not live and (self._root / self.file).is_file():
            try:
                return parse_metadata((self._root / self.file).read_bytes())
            except ValueError as error:
                hint = f"Save it again with 'cartage sap describe {self.name} --force'."
                raise CartageError(f"this is no $metadata: {error}", hint, location=Location(self.file)) from None
        try:
            return self.fetch_metadata()[0]
        except CallFailed as failure:
            if not live:
                remedy = f"To check without a connection, save the metadata with 'cartage sap describe {self.name}'."
                failure.hint = "\n".join(filter(None, [failure.hint, remedy]))
            raise

    def fetch_metadata(self) -> tuple[Metadata, bytes]:
        with closing(self.session()) as session:
            reply = session.get("$metadata", {"Accept": "application/xml"})
        _check_for_redirect(reply, session)
        problem, hint = f"{session.url} gave no $metadata", "Check 'url' and 'service', and that the service is active."
        if not reply.ok:
            raise CallFailed(f"{problem}: {reply.summary}", hint, how="unsent")
        try:
            return parse_metadata(reply.body), reply.body
        except ValueError as error:
            raise CallFailed(f"{problem}: {error}", hint, how="unsent") from None


def describe_service(settings: ODataSettings, name: str, root: Path, *, replace: bool) -> tuple[str, list[str]]:
    """Save the metadata in the project. Returns the file's name, and what a person may want to know."""
    if not SERVICE.fullmatch(name):
        raise CartageError(f"'{name}' cannot be a service", "Give the rest of its path after the connection's 'url'.")
    service = Service(settings, name.strip("/"), root)
    if (root / service.file).exists() and not replace:
        raise CartageError(f"{service.file} exists", "Pass --force to replace it.")
    metadata, content = service.fetch_metadata()
    with Replacement(root / service.file) as file:
        file.write(content)
    creatable = ", ".join(one.name for one in metadata.sets.values() if one.creatable) or "none"
    return service.file, [f"OData V{metadata.version}, {len(metadata.sets)} entity sets. Creatable: {creatable}."]


def check_connection(settings: ODataSettings, root: Path) -> str:
    """A connection names no service, so any answer of the system will do that is no refusal."""
    with closing(Session(Logon(settings, root), "")) as session:
        reply = session.get("")
    _check_for_redirect(reply, session)
    if reply.status > 500 or (reply.status == 500 and not reply.errors):
        raise CallFailed(f"{settings.origin} answered {reply.summary}", "Try again later.", code="unreachable")
    return f"reached {settings.origin}, which did not refuse the logon ('cartage sap describe' tests a service)"


def _check_for_redirect(reply: Reply, session: Session) -> None:
    if 300 <= reply.status < 400:
        problem = f"{session.url} answered with a redirect ({reply.status})"
        hint = "Check 'url'. If it leads to a browser's logon, give a communication user or an OAuth client."
        raise CallFailed(problem, hint, how="unsent", code="unreachable")
