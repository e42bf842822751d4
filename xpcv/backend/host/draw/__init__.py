"""Host steps for `xpcv.draw`."""
