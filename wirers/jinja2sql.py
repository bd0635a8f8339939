from donkey import CsvSlurper, FileSpitter, Wirer, wire


class JinjaToSqlWirer(Wirer):
    slurper = wire(CsvSlurper, "input")
    spitter = wire(FileSpitter, "output")
