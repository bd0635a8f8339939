from donkey import Specification
from wirers.log2csv import LogToCsvWirer


class LogToCsvSpecification(Specification):
    config = "../properties/log2csv.properties"
    wirer = LogToCsvWirer
