"""Host steps for `xpcv.segment`."""
