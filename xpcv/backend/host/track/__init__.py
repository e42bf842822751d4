"""Host steps for `xpcv.track`."""
