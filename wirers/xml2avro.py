from donkey import AvroSpitter, CsvSpitter, SchemaGargler, Wirer, XmlSlurper, strand, wire

HOMES = {"flat": "Flat", "house": "House"}


def schema_by(column):
    """A selector, as RecordMapper has them: it names the nested schema for each record."""
    return lambda key, record, variables: HOMES.get(record[(column,)])


class XmlToAvroWirer(Wirer):
    slurper = wire(XmlSlurper, "input")
    gargler = strand(wire(SchemaGargler, "schema"))
    spitter = strand(wire(AvroSpitter, "avro"), wire(CsvSpitter, "csv"))
