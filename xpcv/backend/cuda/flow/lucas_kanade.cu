#include "flow/flow.cuh"

__global__ void solve_pixels(const float* __restrict__ terms, const float* __restrict__ flow, float* out, int height, int width,
                             float damping) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  const float* own = terms + p.at(5);
  const float a11 = own[0], a12 = own[p.plane], a22 = own[2 * p.plane], u = flow[p.at(2)], v = flow[p.at(2) + p.plane];
  const float r1 = own[3 * p.plane] - a11 * u - a12 * v, r2 = own[4 * p.plane] - a12 * u - a22 * v;
  const float scale = 1 / determinant(a11, a12, a22, damping);
  out[p.at(2)] = u + ((a22 + damping) * r1 - a12 * r2) * scale;
  out[p.at(2) + p.plane] = v + ((a11 + damping) * r2 - a12 * r1) * scale;
}
