from donkey import Specification
from wirers.lookup import LookupWirer


class LookupSpecification(Specification):
    config = "../properties/lookup.properties"
    wirer = LookupWirer
