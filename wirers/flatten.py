from donkey import FlattenGargler, Wirer, strand, wire


class FlattenWirer(Wirer):
    gargler = strand(wire(FlattenGargler, "flatten"))
