from donkey import CsvSlurper, FileSpitter, Wirer, wire


class CsvToSqlWirer(Wirer):
    slurper = wire(CsvSlurper, "input")
    spitter = wire(FileSpitter, "output")
