"""Run the examples of the given pages, and write their output into them: python docs/refresh_examples.py PAGE ...

A ``python`` block with a ``text`` block right after it is run, and the latter gets the value of its last line. So is a
block that imports sclabel, since later ones build on it.
"""

import ast
import contextlib
import functools
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

_EXAMPLE = re.compile(r"```python\n((?:(?!```).)*)```(\n\n```text\n.*?```)?", re.DOTALL)


def _with_output(names: dict[str, Any], example: re.Match[str]) -> str:
    if not example[2]:
        if "import sclabel" in example[1]:
            exec(example[1], names)
        return example[0]
    *statements, last = ast.parse(example[1]).body
    exec(compile(ast.Module(statements, []), "example", "exec"), names)
    lines = (line.rstrip() for line in str(eval(ast.unparse(last), names)).splitlines())
    return f"```python\n{example[1]}```\n\n```text\n" + "\n".join(lines) + "\n```"


if __name__ == "__main__":
    pd.set_option("display.width", 110, "display.max_columns", 20)
    for page in [Path(name).resolve() for name in sys.argv[1:]]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(_EXAMPLE.sub(functools.partial(_with_output, {}), page.read_text("utf-8")), "utf-8")
