from donkey import MapGargler, Wirer, strand, wire


def initials(row):
    return "".join(word[0] for word in row["NAME"].split())


class MapWirer(Wirer):
    gargler = strand(wire(MapGargler, "map"))
