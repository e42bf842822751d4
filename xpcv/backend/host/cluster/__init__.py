"""Host steps for `xpcv.cluster`."""
