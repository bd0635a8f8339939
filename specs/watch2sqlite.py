from donkey import Specification
from wirers.watch2sqlite import WatchToSqliteWirer


class WatchToSqliteSpecification(Specification):
    config = "../properties/watch2sqlite.properties"
    wirer = WatchToSqliteWirer
