from donkey import SqlSlurper, StatementSpitter, Wirer, wire


class QueryToStatementWirer(Wirer):
    slurper = wire(SqlSlurper, "input")
    spitter = wire(StatementSpitter, "output")
