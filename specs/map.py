from donkey import Specification
from wirers.map import MapWirer


class MapSpecification(Specification):
    config = "../properties/map.properties"
    wirer = MapWirer
