"""The kernel that updates each pixel's mixture of Gaussians."""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.cpu.common import simd
from xpcv.backend.cpu.common.jit import flat, helper, kernel
from xpcv.backend.cpu.common.simd import Vector
from xpcv.backend.threads import run_bands

_GROUP, _LANES = 32, 16


@helper
def _squared_distance(values: NDArray, lane: int, modes: NDArray, at: int, channels: int) -> Vector:
    total = simd.splat(np.float32(0), _LANES)
    for channel in range(channels):
        own = simd.load(values, channel * _GROUP + lane, _LANES)
        difference = own - simd.load(modes, at + (2 + channel) * _GROUP, _LANES)
        total += difference * difference
    return total * np.float32(1 / channels)


@kernel
def _update_groups(
    pixels: NDArray,
    modes: NDArray,
    each_mode: tuple[int, ...],
    each_channel: tuple[int, ...],
    floor: np.float32,
    options: NDArray,
    evidence: NDArray,
    start: int,
    stop: int,
) -> None:
    count, channels = len(each_mode), len(each_channel)  # known to the compiler, which unrolls their loops
    base_rate, threshold, gate, min_weight = options[0], options[1], options[2], options[3]
    values, squares = np.zeros(channels * _GROUP, np.float32), np.empty(count * _LANES, np.float32)
    zero, size, one = simd.splat(np.float32(0), _LANES), (2 + channels) * _GROUP, np.float32(1)
    for group in range(start, stop):
        first = group * _GROUP * channels
        present = min(_GROUP, (len(pixels) - first) // channels)
        for pixel in range(present):
            for channel in range(channels):
                values[np.uint64(channel * _GROUP + pixel)] = pixels[
                    np.uint64(first + pixel * channels + channel)
                ]
        for pixel in range(present, _GROUP):
            values[pixel] = np.nan
        for lane in range(0, _GROUP, _LANES):
            spoiled = zero
            for channel in range(channels):
                spoiled += zero * simd.load(values, channel * _GROUP + lane, _LANES)
            known, origin = spoiled == zero, group * count * size + lane
            nearest, lightest = zero + np.float32(np.inf), zero + np.float32(np.inf)
            heaviest, strongest, matched, replaced = zero, zero, zero, zero
            for mode in range(count):
                at = origin + mode * size
                weight = simd.load(modes, at, _LANES)
                replaced = simd.where(weight < lightest, np.float32(mode), replaced)
                lightest, heaviest = simd.minimum(weight, lightest), simd.maximum(weight, heaviest)
                if simd.bits(weight > zero) == 0:
                    continue
                squared = _squared_distance(values, lane, modes, at, channels)
                simd.store(squares, mode * _LANES, squared)
                distance = squared / simd.maximum(simd.load(modes, at + _GROUP, _LANES), floor)
                nearest = simd.where(weight >= min_weight, simd.minimum(distance, nearest), nearest)
                leads = (distance < gate) & (weight > strongest)
                matched, strongest = (
                    simd.where(leads, np.float32(mode), matched),
                    simd.where(leads, weight, strongest),
                )
            level = simd.minimum(nearest * (np.float32(127.5) / threshold), np.float32(255))
            level = simd.rint(simd.where(known & (heaviest > zero), level, zero))
            simd.store(evidence, group * _GROUP + lane, simd.convert(level, np.int32))

            is_new, rate = strongest == zero, simd.where(heaviest > zero, zero + base_rate, one)
            picked = simd.where(is_new, replaced, matched)
            share = rate / (strongest * (one - rate) + rate)
            for mode in range(count):
                at, chosen = origin + mode * size, known & (picked == np.float32(mode))
                weight = simd.load(modes, at, _LANES)
                if simd.bits(chosen | (weight > zero)) == 0:
                    continue
                faded = simd.where(
                    known, simd.maximum(weight * (one - rate) - rate * options[4], zero), weight
                )
                simd.store(modes, at, simd.where(chosen, strongest * (one - rate) + rate, faded))
                if simd.bits(chosen):
                    variance = simd.load(modes, at + _GROUP, _LANES)
                    moved = variance + share * (simd.load(squares, mode * _LANES, _LANES) - variance)
                    simd.store(
                        modes, at + _GROUP, simd.where(chosen, simd.where(is_new, floor, moved), variance)
                    )
                    for channel in range(channels):
                        mean = simd.load(modes, at + (2 + channel) * _GROUP, _LANES)
                        moved = mean + share * (simd.load(values, channel * _GROUP + lane, _LANES) - mean)
                        simd.store(modes, at + (2 + channel) * _GROUP, simd.where(chosen, moved, mean))


def update_mixtures(
    pixels: NDArray, modes: NDArray, floor: NDArray, options: tuple[float, ...]
) -> tuple[NDArray, NDArray]:
    if pixels.shape[1] > 4:
        return NotImplemented
    modes, evidence = np.ascontiguousarray(modes), np.empty(len(modes) * _GROUP, np.uint8)
    model = (
        modes.reshape(-1),
        (0,) * modes.shape[1],
        (0,) * pixels.shape[1],
        floor[0],
        np.array(options, np.float32),
    )
    run_bands(_update_groups, len(modes), flat(pixels), *model, evidence, cost=modes[0].size)
    return evidence[: len(pixels)], modes
