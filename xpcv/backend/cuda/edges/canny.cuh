#include "common/common.cuh"

struct Slope { float x, y; };

// Whether `own` peaks along a slope. `at(right, down)` gives its neighbours.
template <class Neighbours> __device__ inline bool on_ridge(float own, Slope slope, float tie, Neighbours at) {
  const float run = fabsf(slope.x), rise = fabsf(slope.y), major = fmaxf(run, rise), minor = fminf(run, rise);
  const bool steep = rise > run, falling = (slope.x > 0) == (slope.y > 0);
  const int right = falling || !steep ? 1 : -1, down = falling || steep ? 1 : -1;
  const float before = (major - minor) * at(-!steep, -steep) + minor * at(-right, -down);
  const float after = (major - minor) * at(!steep, steep) + minor * at(right, down);
  return major * own > tie * before && tie * (major * own) >= after;
}
