from donkey import FilterGargler, Wirer, strand, wire


class FilterWirer(Wirer):
    gargler = strand(wire(FilterGargler, "filter"))
