from donkey import Specification
from wirers.csv2sql import CsvToSqlWirer


class CsvToSqlSpecification(Specification):
    config = "../properties/csv2sql.properties"
    wirer = CsvToSqlWirer
