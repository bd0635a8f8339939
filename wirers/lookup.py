from donkey import LookupGargler, Wirer, strand, wire


class LookupWirer(Wirer):
    gargler = strand(wire(LookupGargler, "lookup"))
