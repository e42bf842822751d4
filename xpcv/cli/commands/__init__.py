"""One module for each command. Import topics through `xpcv.<topic>`, which loads them only when used."""
