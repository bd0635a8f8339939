from donkey import Specification
from wirers.cache import CacheWirer


class CacheSpecification(Specification):
    config = "../properties/cache.properties"
    wirer = CacheWirer
