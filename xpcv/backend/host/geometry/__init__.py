"""Host steps of `xpcv.geometry`."""
