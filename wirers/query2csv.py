from donkey import CsvSpitter, SqlSlurper, Wirer, wire


class QueryToCsvWirer(Wirer):
    slurper = wire(SqlSlurper, "input")
    spitter = wire(CsvSpitter, "output")
