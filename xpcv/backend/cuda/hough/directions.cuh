// The codes of edge pixels, as hough/_directions.py defines them.
#include "common/common.cuh"

constexpr int ANY = 255;

__device__ inline bool agrees(int code, int degrees, int spread) {
  const int apart = abs(code - 1 - degrees);
  return code == ANY || (code > 0 && min(apart, 180 - apart) <= spread);
}
