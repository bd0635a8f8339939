from donkey import MaskGargler, Wirer, wire


class SeedWirer(Wirer):
    """A test loads the result with `donkey.copy(folder, connection)`."""

    gargler = wire(MaskGargler, "mask")
