#include "common/common.cuh"

__device__ inline double clamped(double value, double low, double high) { return fmin(fmax(value, low), high); }

// A warp walks a stroke along its longer axis, t, and each lane takes the band across it, v. A claim is the
// cover in the top byte, above the stroke's place from the end, so the greatest claim wins the pixel.
template <class Claim>
__global__ void claim_pixels(const double* __restrict__ strokes, i64 count, Claim* claims, int height, int width) {
  const i64 index = thread_index() / 32;
  if (index >= count) return;
  const double* own = strokes + 8 * index;
  const bool steep = fabs(own[3] - own[1]) > fabs(own[2] - own[0]);
  const double t0 = own[steep], v0 = own[!steep], dt = own[2 + steep] - t0, dv = own[2 + !steep] - v0, radius = own[4];
  const int length = steep ? height : width, breadth = steep ? width : height;
  const double inverse = 1 / fmax(dt * dt + dv * dv, 1e-12), margin = 1.5 * (radius + 0.5);
  const int first = (int)clamped(floor(fmin(t0, t0 + dt) - radius), 0, length);
  const int stop = (int)clamped(ceil(fmax(t0, t0 + dt) + radius) + 1, 0, length);
  for (int t = first + threadIdx.x % 32; t < stop; t += 32) {
    const double middle = v0 + dv * (dt == 0 ? 0 : clamped((t - t0) / dt, 0, 1));
    for (int v = (int)clamped(middle - margin + 1, 0, breadth); v < clamped(middle + margin, 0, breadth); v++) {
      const double along = clamped(((t - t0) * dt + (v - v0) * dv) * inverse, 0, 1);
      const double beside = t - t0 - along * dt, across = v - v0 - along * dv;
      const Claim cover = (Claim)rint(255 * clamped(radius + 0.5 - sqrt(beside * beside + across * across), 0, 1));
      if (cover) atomicMax(claims + (steep ? (i64)t * width + v : (i64)v * width + t), cover << (8 * sizeof(Claim) - 8) | (Claim)(count - 1 - index));
    }
  }
}

// One thread for each byte of the result.
template <class Claim>
__global__ void blend_claims(const u8* __restrict__ canvas, const Claim* __restrict__ claims, const double* __restrict__ strokes, i64 count,
                             u8* out, i64 total, bool gray) {
  const i64 at = thread_index(), pixel = at / 3;
  if (at >= total) return;
  const Claim claim = claims[pixel];
  const int cover = claim >> (8 * sizeof(Claim) - 8);
  const u8 under = canvas[gray ? pixel : at];
  if (!cover) out[at] = under;
  else out[at] = (u8)rint(clamped(under + cover / 255.0 * (strokes[8 * (count - 1 - (i64)(claim << 8 >> 8)) + 5 + at % 3] - under), 0, 255));
}
