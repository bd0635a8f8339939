from donkey import Specification
from wirers.xlsx2sqlite import XlsxToSqliteWirer


class XlsxToSqliteSpecification(Specification):
    config = "../properties/xlsx2sqlite.properties"
    wirer = XlsxToSqliteWirer
