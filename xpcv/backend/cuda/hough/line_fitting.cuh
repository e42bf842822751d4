// A line's way across the edge image, as hough/_line_fitting.py defines it.
#include "hough/directions.cuh"

constexpr int FRACTION_BITS = 24, PIECE = 32, SAMPLES = 8;

struct Hits { int number; i64 offset; };

struct Path {
  int steps, across, along_stride, stride, spread, degrees;
  i64 intercept, slope;

  __device__ Path(bool steep, int height, int width, int spread)
      : steps(steep ? height : width), across(steep ? width : height), along_stride(steep ? width : 1), stride(steep ? 1 : width),
        spread(spread) {}

  __device__ void aim(bool steep, double at, double by) {
    constexpr double DEGREES = 57.29577951308232;
    const double tilt = atan(by) * DEGREES;
    degrees = (int)rint((steep ? 180 - tilt : 90 + tilt) + 1e-9 * DEGREES) % 180;
    intercept = (i64)rint(at * (1 << FRACTION_BITS)), slope = (i64)rint(by * (1 << FRACTION_BITS));
  }

  // Calls visit(v, index) for each pixel that supports the line at step t.
  template <class Visit> __device__ void for_each_hit(const u8* image, i64 t, i64 tolerance, Visit visit) const {
    if (t >= steps) return;
    const i64 center = intercept + slope * t, high = min((center + tolerance) >> FRACTION_BITS, (i64)across - 1);
    for (i64 v = max(-((tolerance - center) >> FRACTION_BITS), (i64)0); v <= high; v++)
      if (agrees(image[t * along_stride + v * stride], degrees, spread)) visit(v, t * along_stride + v * stride);
  }

  // How many there are, and the sum of their v.
  __device__ Hits hits_at(const u8* image, i64 t, i64 tolerance) const {
    Hits hits = {0, 0};
    for_each_hit(image, t, tolerance, [&](i64 v, i64) { hits.number++, hits.offset += v; });
    return hits;
  }
};
