"""Host steps for `xpcv.edges`."""
