"""Host steps of `xpcv.transform`."""
