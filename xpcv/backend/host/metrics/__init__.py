"""Host steps for `xpcv.metrics`."""
