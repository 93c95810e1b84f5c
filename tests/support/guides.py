"""Run a page of the manual from its own text.

    ```yaml file=pipelines/p.yaml      is written to that file; `encoding=cp1252` saves it as Windows would
    ```console                         `$ command` is run, and the lines below it must appear in its output

Expected lines must come in order. Spacing is ignored, and `...` stands for any text. A command must exit 0 unless it
ends in `# exits N`. `cd` lasts, and a command that ends in `&` runs until the page is done. Other blocks, and
```console skip, are left alone.
"""

import io
import os
import re
import shlex
import subprocess
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout

from tests.support.needs import BIN, REPOSITORY

FENCE = re.compile(r"^(```+)(\w*)([^\n]*)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*?)(?: +# exits (\d+).*)?\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_guide(page, folder, replace=None):
    """`page` is relative to the repository. `replace` maps text of the page, such as a port, to the test's own."""
    text = (REPOSITORY / page).read_text(encoding="utf-8")
    for old, new in (replace or {}).items():
        text = text.replace(old, str(new))
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        terminal = Terminal(folder, cleanup)
        for _, language, info, body in FENCE.findall(text):
            options = dict(word.partition("=")[::2] for word in info.split())
            if "file" in options:
                terminal.save(options["file"], body, options.get("encoding"))
            elif language == "console" and "skip" not in options:
                for command, code, expected in COMMAND.findall(body):
                    terminal.run(command, int(code or 0), expected)
    assert terminal.commands, f"{page} has no command to run"


class Terminal:
    def __init__(self, folder, cleanup):
        self.folder, self.cleanup, self.commands = folder, cleanup, 0
        self.environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}

    def save(self, name, text, encoding):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding=encoding or "utf-8", newline="\r\n" if encoding else "\n")

    def run(self, command, expected_code, expected):
        self.commands += 1
        words = shlex.split(command, comments=True)
        if words[0] == "cd" and len(words) == 2:
            self.folder /= words[1]
            return
        if words[-1] == "&":
            code, output = 0, self._in_background(words[:-1])
        elif words[0] == "cartage" and not re.search(r"[|<>&;$*]", command):
            code, output = self._in_this_process(words[1:])
        else:
            shell = self._start(["bash", "-o", "pipefail", "-c", command])
            output, code = shell.communicate()[0], shell.returncode
        assert code == expected_code, f"$ {command}\nexited {code}, not {expected_code}:\n{output}"
        check_output(command, expected, output)

    def _start(self, arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(arguments, cwd=self.folder, env=self.environment, encoding="utf-8", **pipes)

    def _in_background(self, arguments):
        """Its first line of output is the sign that it is ready."""
        process = self.cleanup.enter_context(self._start(arguments))
        self.cleanup.callback(process.terminate)
        return process.stdout.readline()

    def _in_this_process(self, arguments):
        from cartage_core.cli.cartage import main

        output = io.StringIO()
        with chdir(self.folder), redirect_stdout(output), redirect_stderr(output):
            try:
                main(arguments)
            except SystemExit as stop:
                return stop.code or 0, output.getvalue()
        return 0, output.getvalue()


def check_output(command, expected, output):
    rest = " ".join(output.split())
    for line in filter(str.strip, expected.splitlines()):
        pattern = ".*?".join(re.escape(part.strip()) for part in " ".join(line.split()).split("..."))
        whole_number = r"(?!\d)" if line.rstrip()[-1].isdigit() else ""
        found = re.search(pattern + whole_number, rest)
        assert found, f"$ {command}\ndid not print:\n{line}\nbut:\n{output}"
        rest = rest[found.end() :]
