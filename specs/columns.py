from donkey import Specification
from wirers.columns import ColumnsWirer


class ColumnsSpecification(Specification):
    config = "../properties/columns.properties"
    wirer = ColumnsWirer
