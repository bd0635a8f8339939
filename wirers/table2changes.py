from donkey import DiffGargler, ScriptSpitter, SqlSlurper, Wirer, strand, wire


class TableToChangesWirer(Wirer):
    slurper = wire(SqlSlurper, "input")
    gargler = strand(wire(DiffGargler, "diff"))
    spitter = wire(ScriptSpitter, "output")
