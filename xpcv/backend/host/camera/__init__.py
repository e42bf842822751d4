"""Host steps for `xpcv.camera`."""
