"""Host steps for `xpcv.regions`."""
