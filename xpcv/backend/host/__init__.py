"""Steps that are sequential by nature, on NumPy and SciPy. `primitives.on_host` is the one way in."""
