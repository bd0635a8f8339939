from donkey import Specification
from wirers.xml2avro import XmlToAvroWirer


class XmlToAvroSpecification(Specification):
    config = "../properties/xml2avro.properties"
    wirer = XmlToAvroWirer
