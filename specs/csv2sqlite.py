from donkey import Specification
from wirers.csv2sqlite import CsvToSqliteWirer


class CsvToSqliteSpecification(Specification):
    config = "../properties/csv2sqlite.properties"
    wirer = CsvToSqliteWirer
