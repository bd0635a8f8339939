import pytest

from donkey import CommitError, DataError, PassingError, Step

KEYS = {
    "input.filename": "in.csv",
    "output.filename": "out.csv",
    "retry.attempts": 3,
    "retry.wait": 0,
}


class Failing:
    def __init__(self, *errors):
        self.errors = list(errors)

    def bind(self, schema):
        if self.errors:
            raise self.errors.pop(0)
        return Step(schema, lambda batch: batch)


@pytest.fixture(autouse=True)
def _input(folder):
    (folder / "in.csv").write_text("ID\n1\n")


def test_a_passing_fault_is_tried_again_with_growing_waits(launch, caplog):
    failing = Failing(PassingError("deadlock"), PassingError("deadlock"))
    assert launch({**KEYS, "retry.wait": 0.01}, gargler=failing).written == 1
    assert caplog.messages == [
        "attempt 1 of 3 failed, trying again in 0.01 s: deadlock",
        "attempt 2 of 3 failed, trying again in 0.02 s: deadlock",
    ]


@pytest.mark.parametrize(("kind", "left"), [(PassingError, 1), (DataError, 3), (CommitError, 3)])
def test_only_passing_faults_use_up_the_attempts(launch, kind, left):
    failing = Failing(*(kind("no") for _ in range(4)))
    with pytest.raises(kind):
        launch(KEYS, gargler=failing)
    assert len(failing.errors) == left


def test_stdin_is_never_read_twice(donkey, folder):
    (folder / "flaky.py").write_text(
        "import donkey\nclass Flaky:\n def bind(self, schema): raise donkey.PassingError('lost')"
    )
    (folder / "job.properties").write_text(
        "input.filename=-\noutput.filename=out.csv\nretry.attempts=3\ngarglers=f\nf.gargler=flaky:Flaky"
    )
    done = donkey("run", "job.properties", input="ID\n1\n")
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "error: lost")


def test_a_server_restart_in_mid_load_loads_each_row_once(launch, folder, postgresql, caplog):
    (folder / "in.csv").write_text(
        "ID,TEXT\n" + "".join(f"{n},{'x' * 200}\n" for n in range(150_000))
    )

    class Restarting:
        restarted = False

        def bind(self, schema):
            return Step(schema, self.apply)

        def apply(self, batch):
            if "149999" in batch.rows["ID"] and not self.restarted:
                self.restarted = True
                postgresql.server.restart()
            return batch

    keys = {"output.filename": None, "output.db.url": postgresql.url, "output.table": "t"}
    assert launch(KEYS | keys, gargler=Restarting()).written == 150_000
    assert "attempt 1 of 3 failed" in caplog.text
    assert postgresql.query('select count(*), count(distinct "ID") from t') == [(150_000, 150_000)]
