"""Three demos, tested as their owner would test them."""

from decimal import Decimal

import pytest
import sqlalchemy

from donkey import DataError, Specification, Trebuchet
from donkey.testing import RowsSpitter
from specs.log2csv import LogToCsvSpecification
from specs.rates import RatesSpecification
from specs.staff2db import StaffToDbSpecification


def test_a_fake_stands_in_for_an_injected_service():
    class Doubling:
        def in_euros(self, amount, currency):
            return amount * 2

    got = RowsSpitter()
    Trebuchet().launch(RatesSpecification, rates=Doubling(), spitter=got)
    assert got.frame["EUROS"].to_list() == [Decimal(20), Decimal(500)]


def test_a_slurper_of_ones_own_names_a_bad_line(folder):
    (folder / "bad.log").write_text("2024-03-01T08:00:00Z [INFO] started\nout of memory\n")
    job = Specification([LogToCsvSpecification().keys(), {"input.filename": "bad.log"}])
    with pytest.raises(DataError, match=r'bad\.log, line 2, .*"out of memory" is no entry'):
        Trebuchet().launch(job, spitter=RowsSpitter())


def test_a_load_inside_the_tests_transaction_is_rolled_back():
    engine = sqlalchemy.create_engine("sqlite://")
    with engine.connect() as connection:
        count = sqlalchemy.text("select count(*) from STAFF")
        Trebuchet().launch(StaffToDbSpecification, output_db=connection)
        connection.commit()
        loaded = connection.scalar(count)

        Trebuchet().launch(StaffToDbSpecification, output_db=connection)
        assert connection.scalar(count) == 2 * loaded > 0
        connection.rollback()
        assert connection.scalar(count) == loaded
    engine.dispose()
