from donkey import Specification
from wirers.table2changes import TableToChangesWirer


class TableToChangesSpecification(Specification):
    config = "../properties/table2changes.properties"
    wirer = TableToChangesWirer
