"""Host steps for `xpcv.detect`."""
