"""What the person never does, because the rules do not say what it would mean. Each function gives the reason, or None.

Three more limits are built into the rows. An updating BAPI's keys have no leading zeros, and without a key nor do its
amounts have trailing ones: only where posting creates is a respelt row asked about, so here it may be one row or two.
A filtered row has no such zeros either, or a file of respelt rows could not be told from an export that replaced it.
"""


def source(facts):
    """Of the source as a change has left it."""
    return _with_a_key(facts) if facts.setup.keyed else _without_a_key(facts)


def _without_a_key(facts):
    read = [file for file in facts.files if any(row in facts.read for row in file.rows)]
    if any("renamed" in file.changes and file.changes & {"edited", "saved"} for file in read):
        return "a file that is renamed and changed between two runs may be new business"
    if any("edited" in file.changes for file in read) and any("replaced" in file.changes for file in facts.files):
        return "one flag cannot answer for an edit and a new export"
    return None


def _with_a_key(facts):
    for key in {line.row.key for line in facts.lines}:
        rows = facts.under(key)
        gone = [row for row in rows if facts.in_source(row) is None]
        if gone != rows[: len(gone)]:
            return "with its later rows gone, an earlier row may or may not be the key's last"
        if not all(map(facts.arrived, gone)) or (gone and facts.doubts):
            return "another row with the key of a reject that has left the source passes for its fix"
        if gone and (facts.setup.grouped or not facts.setup.updates) and any(map(facts.arrived, rows[len(gone) :])):
            return "a part of a loaded document may be a change or the same rows"
    for row in facts.read:
        rows = [one for one in facts.read if one.key == row.key]
        sent_for_good = facts.settled and all(map(facts.arrived, rows))
        if facts.setup.updates and len(rows) > 1 and facts.in_source(row) is None and not sent_for_good:
            return "later updates that have left the source cannot be sent again after a fix"
    return None


def respelling(facts, file):
    changed = [row for row, cells in file.lines if cells != cells.respelt()]
    if any(row.dismissed or row.sheet_fix for row in changed):
        return "a dismissal, or a fix in a sheet, is about the row as it stood"
    if facts.setup.keyed:
        return None
    kept = [row for row, cells in file.lines if row not in changed and cells.sound and facts.arrived(row)]
    if facts.doubts or (any(map(facts.arrived, changed)) and not kept):
        return "without a key, a file that keeps none of its loaded rows is a new export"
    return None


def fixing(facts, row, in_source, in_sheet):
    """Of a row that would stand so in the source and in a sheet."""
    if in_source is None or in_sheet is None:
        return None
    if not in_source.sound and in_source != row.read_as:
        return "the sheet fixes a row that the source no longer has in that form"
    if in_source.sound and in_source != in_sheet and not facts.setup.keyed:
        return "without a key, a row that is fixed in two ways is two records"
    return None


def following(facts, line):
    """Of one more row under this line's key."""
    rows = facts.under(line.row.key)
    if any(row.filtered or row.dismissed for row in rows):
        return "a late row may or may not share the fate of a filtered or dismissed one"
    if facts.settled and all(map(facts.arrived, rows)):
        return None
    if not facts.setup.keyed:
        return "without a key, nothing says that a fix must not overtake a later update"
    if line.row.key % 2:
        return "two spellings of a key are only matched once it is loaded"
    return None


def dismissing(facts, row):
    if not facts.settled:
        return "the rest of its document may be on its way"
    if any(facts.in_source(one) not in (None, one.read_as) for one in facts.under(row.key)):
        return "a row that has changed since it was read may be dismissed with it, or be a new one"
    return None
