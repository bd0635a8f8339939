from donkey import CsvSlurper, ScriptSpitter, Wirer, wire


class CsvToUpsertWirer(Wirer):
    slurper = wire(CsvSlurper, "input")
    spitter = wire(ScriptSpitter, "output")
