from donkey import CacheGargler, MapGargler, Wirer, strand, wire


def earliest_day(row, cache):
    return min(row["DAY"], cache.get(row["VISITOR"], row["DAY"]))


def first_day(row, cache):
    return cache[row["VISITOR"]]


class CacheWirer(Wirer):
    gargler = strand(wire(CacheGargler, "cache"), wire(MapGargler, "map"))
