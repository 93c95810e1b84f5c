"""What must hold after every action."""

from collections import Counter

from tests.support.model.rows import with_cells

STATES = ("loaded", "filtered", "open", "in_doubt", "dismissed", "not_sent")


def nothing_is_doubled(facts):
    markers = Counter(marker for posting in facts.postings for marker in posting.markers)
    doubled = [marker for marker, times in markers.items() if times > 1]
    if facts.setup.updates:  # a key's rows may be sent again, to end with the last
        doubled = [marker for marker in doubled if len(facts.under(facts.marked(marker).key)) == 1]
    assert not doubled, f"doubled: {doubled} arrived more than once"
    if facts.setup.keyed and not facts.setup.updates:
        keys = [key for key, times in Counter(posting.key for posting in facts.postings).items() if times > 1]
        assert not keys, f"doubled: the keys {keys} have more than one document"
    unwanted = [row for row in facts.read if (row.filtered or row.dismissed) and facts.arrived(row)]
    assert not unwanted, f"unwanted: {unwanted} arrived, though filtered or dismissed"


def documents_are_whole(facts, new_postings):
    """A document has every row of its key that was read before it was posted."""
    if facts.setup.grouped:
        for key, markers in new_postings:
            rows = [row for row in facts.read if row.key == key]
            rows = [row.marker for row in rows if row.marker in markers or not facts.is_superseded(row)]
            assert sorted(markers) == sorted(rows), f"not whole: the document {key} has {markers} of {rows}"


def no_reject_has_vanished(facts, sheet):
    listed = [record["marker"] for record in with_cells(sheet)]
    lost = [row for row in facts.read if row.rejected and not row.fix_offered and facts.missing(row)]
    lost = [row for row in lost if row.marker not in listed and row.key not in facts.keys_in_doubt]
    may_be_in_doubt = 0 if facts.setup.keyed else len(facts.doubts)  # as after a retry with no fix was killed
    assert len(lost) <= may_be_in_doubt, f"vanished: {lost} were rejected, and are not in the sheet {listed}"
    assert len(listed) == len(set(listed)), f"listed twice: the sheet has {listed}"
    closed = [marker for marker in listed if not facts.waits(facts.marked(marker))]
    assert not closed, f"still open: {closed} are in the sheet, though loaded, filtered or dismissed"


def complete_is_true(facts, report):
    if not report["complete"]:
        return
    missing = [row for row in facts.known() if facts.missing(row)]
    assert not missing, f"falsely complete: {missing} have not arrived"
    if facts.setup.updates_documents:
        last = dict(facts.postings)
        wanted = [row for row, _ in facts.lines if not row.filtered and not row.dismissed]
        lost = [row for row in wanted if row.marker not in last[row.key]]
        assert not lost, f"wrong end: the last documents lack {lost}"
    elif facts.setup.updates:
        last = {row.key: (row.marker,) for row in facts.known() if not row.filtered and not row.dismissed}
        assert dict(facts.postings) == last, f"wrong end: SAP ends with {dict(facts.postings)}, not {last}"


def the_account_adds_up(facts, report, sheet):
    account = report["account"]
    assert account["rows"] == sum(account[state] for state in STATES), "account: rows is not the sum"
    expected = {
        "rows": len(facts.read),
        "filtered": len([row for row in facts.read if row.filtered]),
        "dismissed": len([row for row in facts.read if row.dismissed]),
        "open": len(sheet),
    }
    if facts.all_tried and not facts.doubts:
        expected |= {"not_sent": 0, "in_doubt": 0}
    assert {name: account[name] for name in expected} == expected, f"account: expected {expected}"

    arrived = len([row for row in facts.read if facts.arrived(row)])
    at_most = account["loaded"] + account["in_doubt"]
    if facts.setup.updates:  # an update that has arrived may be waiting to be sent again
        at_most += account["not_sent"] + sum(
            facts.arrived(facts.marked(record["marker"])) for record in with_cells(sheet)
        )
    assert account["loaded"] <= arrived <= at_most, f"account: {arrived} rows have arrived"

    fewest = len([file for file in facts.files if file.content not in facts.contents_maybe_read])
    most = len(facts.changed_files())
    assert fewest <= account["unread_files"] <= most, f"account: {fewest} to {most} files are unread"

    in_the_way = [name for name in ("open", "in_doubt", "not_sent", "unread_files") if account[name]]
    assert report["complete"] == (account["rows"] > 0 and not in_the_way), "account: complete does not follow from it"
