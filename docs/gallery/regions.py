"""Coins, thresholded and counted."""

from pictures import sample, save

import xpcv

coins = sample("coins.png")
save(
    "regions.jpg", coins, xpcv.regions.threshold(coins), xpcv.draw.labels(coins, xpcv.segment.objects(coins))
)
