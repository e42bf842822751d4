"""Host steps for `xpcv.learn`."""
