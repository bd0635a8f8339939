from donkey import ColumnsGargler, Wirer, strand, wire


class ColumnsWirer(Wirer):
    gargler = strand(wire(ColumnsGargler, "columns"))
