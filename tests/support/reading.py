"""Reading a file through a whole job."""

from pathlib import Path

from donkey import Specification, Trebuchet
from donkey.testing import FrameSlurper, RowsSpitter


def read(name, content=None, *, rejects=0, **keys):
    """Write `content`, if given, and read it. `type__a="long"` stands for `input.type.a=long`."""
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    got = RowsSpitter()
    job = {"input.filename": name, "rejects.max": rejects, **_keys("input", keys)}
    got.report = Trebuchet().launch(Specification(job), spitter=got)
    return got


def write(name, rows, schema=None, *, rejects=0, **keys):
    job = {"output.filename": name, "rejects.max": rejects, **_keys("output", keys)}
    return Trebuchet().launch(Specification(job), slurper=FrameSlurper(rows, schema))


def _keys(prefix, keys):
    return {f"{prefix}.{key.replace('__', '.')}": value for key, value in keys.items()}
