from donkey import MaskGargler, Wirer, wire


class SeedWirer(Wirer):
    gargler = wire(MaskGargler, "mask")
