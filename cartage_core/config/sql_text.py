"""The parts of SQL in which nothing is code, as regular expressions to be compiled with `re.DOTALL`."""

QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
COMMENT = r"--[^\n]*|/\*.*?\*/"
