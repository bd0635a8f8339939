from donkey import CsvSlurper, TableSpitter, Wirer, wire


class CsvToSqliteWirer(Wirer):
    slurper = wire(CsvSlurper, "input")
    spitter = wire(TableSpitter, "output")
