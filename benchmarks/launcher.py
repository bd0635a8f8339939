"""Donkey from Python, timed as a peer's call is."""

from donkey import Specification, Trebuchet


def launch(job_file: str) -> None:
    Trebuchet().launch(Specification(job_file))
