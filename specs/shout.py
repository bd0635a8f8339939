from donkey import Specification
from wirers.shout import ShoutWirer


class ShoutSpecification(Specification):
    config = "../properties/shout.properties"
    wirer = ShoutWirer
