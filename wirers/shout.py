from donkey import CsvSlurper, FileSpitter, Wirer, strand, wire


class Shout:
    """A Transformer: one row in, one row (or None) out."""

    def transform(self, row):
        return {**row, "NAME": row["NAME"].upper()}


class ShoutWirer(Wirer):
    slurper = wire(CsvSlurper, "input")
    gargler = strand(wire(Shout))
    spitter = wire(FileSpitter, "output")
