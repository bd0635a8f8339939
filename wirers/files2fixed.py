from donkey import FilesSlurper, FixedSpitter, Wirer, wire


class FilesToFixedWirer(Wirer):
    slurper = wire(FilesSlurper, "input")
    spitter = wire(FixedSpitter, "output")
