from donkey import MaskGargler, Wirer, wire


class SeedWirer(Wirer):
    """A test loads the result with `donkey.copy(folder, connection)`: see docs/test-data.md."""

    gargler = wire(MaskGargler, "mask")
