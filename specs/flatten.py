from donkey import Specification
from wirers.flatten import FlattenWirer


class FlattenSpecification(Specification):
    config = "../properties/flatten.properties"
    wirer = FlattenWirer
