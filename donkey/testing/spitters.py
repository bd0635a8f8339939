"""What every Spitter must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from donkey.testing.launching import Failing, failure_of, launch
from donkey.testing.samples import MANY, FrameSlurper, sample


class SpitterContract(ABC):
    """Inherit it in a class named `Test…`, and define `target` and `stored`."""

    @abstractmethod
    def target(self, folder: Path) -> Mapping[str, Any]:
        """The keys that write two columns of text, ID and NAME."""

    @abstractmethod
    def stored(self, folder: Path) -> list[tuple[Any, ...]]:
        """The rows in the target, read by some other means than Donkey's."""

    def test_writes_every_value_unchanged_and_in_order(self, tmp_path: Path) -> None:
        report = launch(self.target(tmp_path), slurper=FrameSlurper(sample(MANY)))
        assert self.stored(tmp_path) == sample(MANY).rows()
        assert report.written == MANY
        assert report.targets

    def test_no_rows_leave_a_target_that_can_be_read(self, tmp_path: Path) -> None:
        launch(self.target(tmp_path), slurper=FrameSlurper(sample(0)))
        assert self.stored(tmp_path) == []

    def test_a_failed_run_leaves_the_target_as_it_was(self, tmp_path: Path) -> None:
        keys = self.target(tmp_path)
        launch(keys, slurper=FrameSlurper(sample()))
        files = set(tmp_path.rglob("*"))
        failure = failure_of(keys, slurper=FrameSlurper(sample(MANY)), gargler=Failing(MANY - 1))
        assert "a later step failed" in failure
        assert self.stored(tmp_path) == sample().rows()
        assert set(tmp_path.rglob("*")) == files

    def test_a_failed_first_run_leaves_no_file(self, tmp_path: Path) -> None:
        keys = self.target(tmp_path)
        files = set(tmp_path.rglob("*"))
        failure_of(keys, slurper=FrameSlurper(sample(MANY)), gargler=Failing(MANY - 1))
        assert set(tmp_path.rglob("*")) == files

    def test_a_dry_run_counts_and_changes_nothing(self, tmp_path: Path) -> None:
        keys = self.target(tmp_path)
        launch(keys, slurper=FrameSlurper(sample()))
        files = set(tmp_path.rglob("*"))
        assert launch(keys, slurper=FrameSlurper(sample(20)), dry_run=True).written == 20
        assert self.stored(tmp_path) == sample().rows()
        assert set(tmp_path.rglob("*")) == files
