#include "common/common.cuh"

struct Gradient { float x, y; };

// Whether `own` peaks along a gradient. `at(right, down)` gives its neighbours.
template <class Neighbours> __device__ inline bool on_ridge(float own, Gradient gradient, float tie, float min_tilt, Neighbours at) {
  const float run = fabsf(gradient.x), rise = fabsf(gradient.y), major = fmaxf(run, rise);
  const float minor = fminf(run, rise) > min_tilt * major ? fminf(run, rise) : 0;
  const bool steep = rise > run, falling = (gradient.x > 0) == (gradient.y > 0);
  const int right = falling || !steep ? 1 : -1, down = falling || steep ? 1 : -1;
  const float before = (major - minor) * at(-!steep, -steep) + minor * at(-right, -down);
  const float after = (major - minor) * at(!steep, steep) + minor * at(right, down);
  return major * own > tie * before && tie * (major * own) >= after;
}
