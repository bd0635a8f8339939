"""Donkey from Python, timed as a peer's call is."""

import json
from dataclasses import asdict
from pathlib import Path

import donkey


def launch(job_file: str) -> None:
    donkey.Trebuchet().launch(donkey.Specification(job_file))


def copy(source: str, target: str) -> None:
    donkey.copy(source, target)


def compare(source: str, target: str, report: str, *keys: str) -> None:
    Path(report).write_text(json.dumps(asdict(donkey.compare(source, target, keys=keys))))
