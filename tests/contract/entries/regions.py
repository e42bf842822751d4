from tests.contract.registry import entry, gray_photo


def dark_regions():
    return (gray_photo()[0] < 100,)


entry("regions.label", inputs=dark_regions, syncs=0)
