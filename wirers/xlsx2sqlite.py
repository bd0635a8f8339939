from donkey import TableSpitter, Wirer, XlsxSlurper, wire


class XlsxToSqliteWirer(Wirer):
    slurper = wire(XlsxSlurper, "input")
    spitter = wire(TableSpitter, "output")
