from donkey import Specification
from wirers.staff2db import StaffToDbWirer


class StaffToDbSpecification(Specification):
    config = "../properties/staff2db.properties"
    wirer = StaffToDbWirer
