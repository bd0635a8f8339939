import csv
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from donkey import Wirer, wire


class RatesFile:
    """A service. In earnest it might ask a bank, which a test would not want."""

    def __init__(self, filename: Path):
        with filename.open(newline="") as file:
            self._rates = {row["CURRENCY"]: Decimal(row["EUROS"]) for row in csv.DictReader(file)}

    def in_euros(self, amount, currency):
        return amount * self._rates[currency]


@dataclass(frozen=True)
class AddEuros:
    """A Transformer that is handed its service, and does not know which one it gets."""

    rates: RatesFile

    def transform(self, row):
        return {**row, "EUROS": self.rates.in_euros(Decimal(row["AMOUNT"]), row["CURRENCY"])}


class RatesWirer(Wirer):
    """A test replaces the service: `launch(RatesSpecification, rates=FakeRates())`."""

    rates = wire(RatesFile, "rates")
    gargler = wire(AddEuros, rates=rates)
