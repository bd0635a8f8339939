from donkey import Specification
from wirers.csv2upsert import CsvToUpsertWirer


class CsvToUpsertSpecification(Specification):
    config = "../properties/csv2upsert.properties"
    wirer = CsvToUpsertWirer
