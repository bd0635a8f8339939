"""Launching the contracts' jobs, and making them fail."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from donkey.core.errors import DonkeyError
from donkey.core.report import Report
from donkey.core.roles import Step
from donkey.core.schema import Schema
from donkey.launch.specification import Specification
from donkey.launch.trebuchet import Trebuchet


@dataclass
class Failing:
    """A Gargler that fails the job once so many rows have passed."""

    after: int

    def bind(self, schema: Schema) -> Step:
        def apply(batch: Any) -> Any:
            self.after -= len(batch)
            if self.after < 0:
                raise DonkeyError("a later step failed")
            return batch

        return Step(schema, apply)


def launch(keys: Mapping[str, Any], **slots: Any) -> Report:
    return Trebuchet().launch(Specification(keys), **slots)


def failure_of(keys: Mapping[str, Any], **slots: Any) -> str:
    try:
        launch(keys, **slots)
    except DonkeyError as error:
        return str(error)
    raise AssertionError("the job did not fail")
