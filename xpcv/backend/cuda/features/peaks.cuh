// What the peak finder shares with the kernels that refine its peaks.
#include "common/common.cuh"

// A key that ascends as the value descends, and then as the index ascends.
__device__ inline u64 strongest_first(float value, u32 index) {
  const u32 bits = __float_as_uint(value + 0.f);
  return (u64)(bits >> 31 ? bits : ~bits & 0x7fffffffu) << 32 | index;
}

// The op refine_peaks, as an offset from the pixel.
template <class F> __device__ inline double2 peak_offset(const F* __restrict__ image, int height, int width, int x, int y) {
  auto at = [&](int right, int down) -> double {
    const bool inside = (u32)(x + right) < (u32)width && (u32)(y + down) < (u32)height;
    return inside ? (double)image[(y + down) * width + x + right] : (double)not_a_number();
  };
  const double top = at(0, 0), left = at(-1, 0), right = at(1, 0), up = at(0, -1), down = at(0, 1);
  const double dx = (right - left) / 2, dy = (down - up) / 2, xx = left + right - 2 * top, yy = up + down - 2 * top;
  const double xy = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4, determinant = xx * yy - xy * xy;
  const double2 joint = {(xy * dy - yy * dx) / determinant, (xy * dx - xx * dy) / determinant};
  if (fabs(joint.x) <= 0.5 && fabs(joint.y) <= 0.5 && determinant > 0) return joint;
  auto within_pixel = [](double offset) { return fabs(offset) < infinity() ? fmin(fmax(offset, -0.5), 0.5) : 0.0; };
  return {within_pixel(-dx / xx), within_pixel(-dy / yy)};
}
