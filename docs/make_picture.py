"""Draws preview.svg from a real `donkey preview`. Run it with `make reference`."""

import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

PICTURE = Path(__file__).with_name("preview.svg")
COMMAND = ["donkey", "preview", "map.properties", "--set", "input.type.SALARY=decimal(9,2)"]


def picture() -> str:
    shown = subprocess.run(
        [sys.executable, "-m", *COMMAND],
        cwd=PICTURE.parent.parent,
        env={**os.environ, "FORCE_COLOR": "1", "NO_COLOR": "", "TERM": "xterm"},
        capture_output=True,
        text=True,
        check=True,
    )
    console = Console(file=io.StringIO(), record=True, width=84)
    console.print(Text(f"$ {shlex.join(COMMAND)}", "green"))
    console.print(Text.from_ansi(shown.stdout.rstrip()))
    drawing = console.export_svg(title="", unique_id="preview")
    # Fonts from the web would not load inside a README anyway.
    return re.sub(r"(?s)\s*@font-face \{.*?\}|\s*<!--.*?-->", "", drawing)


if __name__ == "__main__":
    PICTURE.write_text(picture())
