"""`mode: email`: save the attachments of the newest mail that is meant for a resource."""

from __future__ import annotations

import datetime as dt
import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePosixPath

from imap_tools.mailbox import BaseMailBox
from imap_tools.message import MailAttachment, MailMessage

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.package.phases import Criteria, Extract
from cartage_core.datapackages.extract.imap import Account, newest_first
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import FatalRunError
from cartage_core.storage.staging import Staging

_SIGNATURES_AND_MAILS = re.compile(r"application/(x-)?(pkcs7|pgp)-signature|message/.*")


def save_attachments(
    account: Account, resource: Resource, settings: Extract, run: PackageRun, staging: Staging
) -> None:
    criteria = settings.criteria
    if run.options.today_email:
        criteria = criteria.model_copy(update={"date_gte": dt.date.today()})
    with account.folder(settings.mailbox) as box:
        for part in resource.parts:
            subjects = _subjects(resource, part, run)
            if not (attachments := _newest_attachments(box, criteria, subjects, part, run)):
                wanted = " or ".join(f"'{subject}'" for subject in subjects)
                since = f" since {criteria.date_gte}" if criteria.date_gte else ""
                problem = f"no mail in {settings.mailbox}{since} has the subject {wanted} and an attachment"
                raise FatalRunError(problem, f"Check 'mailbox' and 'criteria'. {part} is untouched.")
            _stage(attachments, PurePosixPath(part), run, staging)


def _subjects(resource: Resource, part: str, run: PackageRun) -> list[str]:
    """What to look for, in order."""
    single = len(resource.parts) == 1
    if single and resource.extract and resource.extract.criteria.subject:
        return [resource.extract.criteria.subject[0]]
    prefix = f"{run.package.label}_" if run.options.add_package_name else ""
    names = [PurePosixPath(part).stem, *([resource.name] if single else [])]
    return [prefix + name for name in dict.fromkeys(names)]


def _newest_attachments(
    box: BaseMailBox, criteria: Criteria, subjects: list[str], part: str, run: PackageRun
) -> list[MailAttachment]:
    for header, is_close in _candidates(box, criteria, subjects, run):
        for mail in box.fetch(uid_list=header.uid or "", mark_seen=False):
            if attachments := [one for one in mail.attachments if _is_real(one, mail, part)]:
                note = f"{part}: taking '{attachments[0].filename}' from '{mail.subject}' of {mail.date_str}"
                if is_close:
                    run.log(f"{note}.")
                else:
                    run.warn(f"{note}, although its subject matches only inside a word.")
                return attachments
    return []


def _candidates(
    box: BaseMailBox, criteria: Criteria, subjects: list[str], run: PackageRun
) -> Iterator[tuple[MailMessage, bool]]:
    """Whole-word matches, then those inside a word; never a mail that is meant for a longer name."""
    mailed = [one for one in run.package.resources if one.extract and one.extract.mode == "email"]
    every = {_folded(subject) for one in mailed for part in one.parts for subject in _subjects(one, part, run)}
    loose = []
    for subject in subjects:
        wanted = _folded(subject)
        longer = [other for other in every - set(map(_folded, subjects)) if wanted in other]
        for header in newest_first(box, criteria, subject):
            found = _folded(header.subject)
            if any(_has_word(found, other) for other in longer):
                continue
            if _has_word(found, wanted):
                yield header, True
            elif re.search(rf"{re.escape(wanted)}(?!_[^\W\d])", found):
                loose.append((header, False))
    yield from loose


def _folded(subject: str) -> str:
    return " ".join(unicodedata.normalize("NFC", subject).casefold().split())


def _has_word(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) is not None


def _is_real(attachment: MailAttachment, mail: MailMessage, part: str) -> bool:
    """Not a logo, a signature or the wrapper of a forwarded mail."""
    if attachment.filename.lower().endswith(PurePosixPath(part).suffix.lower() or "/"):
        return True
    if _SIGNATURES_AND_MAILS.fullmatch(attachment.content_type):
        return False
    embedded = bool(attachment.content_id) and f"cid:{attachment.content_id}" in mail.html
    if attachment.content_disposition == "attachment":
        return not embedded
    return bool(attachment.filename) and not embedded and not attachment.content_type.startswith("image/")


def _stage(attachments: list[MailAttachment], path: PurePosixPath, run: PackageRun, staging: Staging) -> None:
    declared = {PurePosixPath(part) for resource in run.package.resources for part in resource.parts}
    for number, attachment in enumerate(attachments):
        target = path.with_stem(f"{path.stem}_{number}") if number else path
        if number and target in declared:
            run.warn(f"'{attachment.filename}' is not saved, as {target} is the file of a resource.")
        else:
            staging.stage(run.package.folder / target).stream.write(attachment.payload)
