from donkey import Specification
from wirers.files2fixed import FilesToFixedWirer


class FilesToFixedSpecification(Specification):
    config = "../properties/files2fixed.properties"
    wirer = FilesToFixedWirer
