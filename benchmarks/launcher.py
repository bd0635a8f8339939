"""Donkey from Python, with the imports that any job needs already done, as a peer's are."""

from donkey import Specification, Trebuchet


def launch(job_file: str) -> None:
    Trebuchet().launch(Specification(job_file))
