from donkey import Specification
from wirers.rates import RatesWirer


class RatesSpecification(Specification):
    config = "../properties/rates.properties"
    wirer = RatesWirer
