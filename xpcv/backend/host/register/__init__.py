"""Host steps for `xpcv.register`."""
