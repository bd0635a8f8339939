from donkey import Specification
from wirers.filter import FilterWirer


class FilterSpecification(Specification):
    config = "../properties/filter.properties"
    wirer = FilterWirer
