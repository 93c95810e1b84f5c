"""What people do to the source. Each action returns whether it could be done."""

import itertools

from tests.support.model import undecidable
from tests.support.model.rows import BAD_AMOUNT, GOOD_KIND, LONG_KIND, NO_KIND, UNKNOWN_KIND, Cells, File, Line, Row


class Editor:
    def __init__(self, facts, commands, rng, keys):
        self.facts, self.commands, self.rng, self.setup = facts, commands, rng, facts.setup
        self._keys, self._serials, self._names = iter(keys), itertools.count(1), itertools.count(1)

    def add_file(self):
        return self._save(File(self._new_name(), self._new_lines(self.rng.randint(2, 3))))

    def append(self):
        file = self.rng.choice(self.facts.files)
        return self._save(file.changed("saved", lines=file.lines + self._new_lines(1)), file)

    def overwrite(self):
        """Tomorrow's export. With a key it may still have some of today's rows."""
        file = self.rng.choice(self.facts.files)
        kept = ()
        if self.setup.keyed and self.rng.random() < 0.4:
            key = self.rng.choice(file.rows).key
            kept = tuple(line for line in file.lines if line.row.key == key or line.row.filtered)
        return self._save(File(file.name, kept + self._new_lines(2), changes=frozenset({"replaced"})), file)

    def rename(self):
        """The files keep their order, which says which update is the last."""
        file = self.rng.choice(self.facts.files)
        return self._save(file.changed("renamed", name=file.name.replace(".csv", "r.csv")), file)

    def save_fixed_under_a_new_name(self):
        """While its load is open. A run must follow, for once that is complete the file would be new business."""
        file = self.rng.choice(self.facts.files)
        faulty = [row for row in self._fixable(file) if row.rejected and self.facts.missing(row)]
        has_loaded = any(self.facts.arrived(row) and cells == row.read_as for row, cells in file.lines)
        if not (faulty and has_loaded and self.facts.settled) or file.changes:
            return False
        if self.setup.updates and not self.setup.keyed:  # nothing is asked there, and the whole file is sent again
            return False
        lines = tuple(Line(row, cells.fixed() if row is faulty[0] else cells) for row, cells in file.lines)
        return self._save(file.changed("edited", name=file.name.replace(".csv", "f.csv"), lines=lines), file)

    def reorder(self):
        """The rows of one key keep their order."""
        file = self.rng.choice(self.facts.files)
        by_key = {row.key: iter([line for line in file.lines if line.row.key == row.key]) for row in file.rows}
        lines = tuple(next(by_key[row.key]) for row in self.rng.sample(file.rows, len(file.rows)))
        return lines != file.lines and self._save(file.changed("saved", lines=lines), file)

    def fix_in_source(self):
        file = self.rng.choice(self.facts.files)
        if not (faulty := self._fixable(file)):
            return False
        chosen = self.rng.sample(faulty, self.rng.randint(1, len(faulty)))
        lines = tuple(Line(row, cells.fixed() if row in chosen else cells) for row, cells in file.lines)
        if not self._save(fixed := file.changed("edited", lines=lines), file):
            return False
        if self.rng.random() < 0.4:
            self.save_in_excel(fixed)
        return True

    def save_in_excel(self, file=None):
        file = file or self.rng.choice(self.facts.files)
        saved = file.changed("saved", bom=self.rng.random() < 0.5, crlf=True)
        lines = tuple(Line(row, cells.respelt()) for row, cells in file.lines)
        if lines != file.lines and not undecidable.respelling(self.facts, file):
            saved = saved.changed("edited", lines=lines)
        return saved.content != file.content and self._save(saved, file)

    def add_late_row(self):
        """A late item of a document, a later update, or a second row under a key that creates."""
        earlier = self.rng.choice(self.facts.lines)
        if not (self.setup.keyed or self.setup.updates) or undecidable.following(self.facts, earlier):
            return False
        latest = [line for line in self.facts.lines if line.row.key == earlier.row.key][-1]
        line = self._new_line(latest.row.key, latest.cells.number)
        if self.rng.random() < 0.5:
            return self._save(File(self._new_name(), (line,)))
        file = self.facts.files[-1]
        return self._save(file.changed("saved", lines=(*file.lines, line)), file)

    def update_back(self):
        """A line that repeats an earlier update of its key, after another one has been loaded."""
        if not self.setup.updates or self.setup.grouped or not self.facts.settled:
            return False
        for file in self.facts.files:
            for row, cells in file.lines:
                rows = self.facts.under(row.key)
                loaded_here = all(one in file.rows and self.facts.arrived(one) for one in rows)
                if loaded_here and cells.sound and not row.sheet_fix and rows[-1].marker != row.marker:
                    again = Row(next(self._serials), row.key, row.marker, since=len(self.facts.postings))
                    return self._save(file.changed("saved", lines=(*file.lines, Line(again, cells))), file)
        return False

    def change_loaded_row(self):
        file = self.rng.choice(self.facts.files)
        old = self.rng.choice(file.lines)
        if (
            self.setup.identity != "key"
            or self.facts.under(old.row.key) != [old.row]
            or not self.facts.arrived(old.row)
        ):
            return False
        new = self._new_line(old.row.key, old.cells.number)
        return self._save(file.changed("edited", lines=tuple(new if one is old else one for one in file.lines)), file)

    def deliver_again(self):
        """A reject that has left the source comes back in another file, fixed."""
        for row in self.facts.read:
            gone = row.rejected and self.facts.missing(row) and self.facts.in_source(row) is None
            if gone and self.setup.keyed and self.facts.under(row.key) == [row] and not row.sheet_fix:
                return self._save(File(self._new_name(), (Line(row, row.read_as.fixed()),)))
        return False

    def _fixable(self, file):
        return [
            row
            for row, cells in file.lines
            if not cells.sound
            and not any(one.dismissed for one in self.facts.under(row.key))
            and not undecidable.fixing(self.facts, row, cells.fixed(), row.sheet_fix)
        ]

    def _new_name(self):
        return f"{next(self._names):03}.csv"

    def _new_lines(self, keys):
        lines = []
        for key in itertools.islice(self._keys, keys):
            if self.rng.random() < 0.12:
                row = Row(serial := next(self._serials), key, f"m{serial}", filtered=True)
                lines.append(Line(row, Cells(str(key), row.marker, "1", GOOD_KIND, "obsolete")))
                continue
            number = f"00{key}" if key % 2 and not self.setup.updates else str(key)
            several = self.setup.grouped or (self.setup.updates and self.setup.keyed)
            lines += [self._new_line(key, number) for _ in range(self.rng.randint(1, 2) if several else 1)]
        return tuple(lines)

    def _new_line(self, key, number):
        row = Row(serial := next(self._serials), key, f"m{serial}")
        amounts = ["7"] if self.setup.updates and not self.setup.keyed else ["7", "7", "2.50"]
        cells = Cells(number, row.marker, self.rng.choice(amounts), GOOD_KIND, "active")
        if self.rng.random() < 0.3:
            if self.setup.appends or self.rng.random() < 0.5:
                cells = cells._replace(amount=BAD_AMOUNT)
            elif self.setup.updates_documents or self.rng.random() < 0.5:
                cells = cells._replace(kind=LONG_KIND)
            else:
                cells = cells._replace(kind=UNKNOWN_KIND if self.setup.updates else NO_KIND)
        return Line(row, cells)

    def _save(self, file, old=None):
        before = self.facts.files
        self.facts.files = sorted([file, *(one for one in before if one is not old)], key=lambda one: one.name)
        if undecidable.source(self.facts):
            self.facts.files = before
            return False
        if old:
            (self.commands.workspace.root / "data" / old.name).unlink()
        self.commands.workspace.write(f"data/{file.name}", file.content)
        self.commands.note(f"data/{file.name}{' with a BOM' if file.bom else ''}{' with CRLF' if file.crlf else ''}")
        self.commands.note("\n".join(",".join(cell[:8] for cell in line.cells) for line in file.lines), depth=2)
        return True
