"""One plugin of each kind, written against the public API alone."""

from cartage_core import BatchResult, CartageError, RecordError, RunResult, apply_steps, to_rows


class Counter:
    def __init__(self, config, options, root):
        if "up_to" not in options:
            raise CartageError("a counter needs 'up_to'", "Add it.")
        self.up_to, self.incremental = options["up_to"], options["incremental"]

    def read(self, state):
        first = state.get("last", 0) + 1 if self.incremental else 1
        yield [{"n": n} for n in range(first, self.up_to + 1)]
        state["last"] = self.up_to


class Shelf:
    def __init__(self, folder):
        self.folder = folder

    def get(self, key):
        return (self.folder / key).read_bytes() if (self.folder / key).exists() else None

    def put(self, key, data):
        (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / key).write_bytes(data)

    def delete(self, key):
        (self.folder / key).unlink()


class Notebook:
    preview_label, preview_syntax, run_name = "line", "text", None

    def __init__(self, config, options, root):
        self.path, self.refuse = root / config["path"], options.get("refuse")

    @classmethod
    def check_connection(cls, config, root):
        return f"notebook {config['path']}"

    @classmethod
    def state_backend(cls, config, prefix, root):
        return Shelf(root / prefix)

    def preview(self, records):
        return [f"{self.run_name} {record['n']}" for record in records]

    def write(self, batch):
        if self.refuse == "all":
            raise OSError("the notebook is full")
        refused = [record for record in batch if record["n"] == self.refuse]
        self._append(self.preview([record for record in batch if record not in refused]))
        errors = [RecordError("destination", "refused", record.get("_source"), [], record) for record in refused]
        return BatchResult(len(batch) - len(errors), 0, errors)

    def finish(self, ok):
        self._append([f"finish {ok}"])

    def _append(self, lines):
        with self.path.open("a") as file:
            file.writelines(f"{line}\n" for line in lines)


class Loop:
    def run(self, name, source, steps, destination, state, on_progress):
        result = RunResult()
        for batch in source.read(state.data):
            result.read += len(to_rows(batch))
            passed = apply_steps(batch, steps)
            result.filtered += passed.filtered
            result.errors.extend(passed.errors)
            result.add_batch(destination.write(passed.records))
            on_progress(result)
        return result


class Cron:
    def context(self, project, pipeline, out_dir):
        return {"line": f"{pipeline.schedule['cron']['at']} cartage run {pipeline.name}"}

    def generate(self, project, pipelines, out_dir):
        lines = [self.context(project, one, out_dir)["line"] for one in pipelines if "cron" in one.schedule]
        return {(out_dir or project.root) / "crontab": "\n".join(lines) + "\n"}
