from donkey import Specification
from wirers.seed import SeedWirer


class SeedSpecification(Specification):
    config = "../properties/seed.properties"
    wirer = SeedWirer
