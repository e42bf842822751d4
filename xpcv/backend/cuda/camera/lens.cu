#include "common/common.cuh"

// The squared radius at which the radial distortion runs backward fastest, if it later recovers.
__device__ inline double find_trough(const double* coefficients) {
  const double k1 = coefficients[0], k2 = coefficients[1], k3 = coefficients[4], root = sqrt(25 * k2 * k2 - 63 * k1 * k3);
  const double r2 = k2 > 0 ? -3 * k1 / (root + 5 * k2) : (root - 5 * k2) / (21 * k3);
  return r2 > 0 && 1 + r2 * (3 * k1 + r2 * (5 * k2 + 7 * r2 * k3)) <= 0 ? r2 : LARGEST;
}

// A distorted point, and the Jacobian there.
template <class F> struct Distorted {
  F u, v, xx, xy, yy, r2;
  __device__ Distorted(F x, F y, const F* coefficients) {
    const F k1 = coefficients[0], k2 = coefficients[1], p1 = coefficients[2], p2 = coefficients[3], k3 = coefficients[4];
    r2 = x * x + y * y;
    const F factor = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x), rise = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3));
    u = x * factor + p2 * r2, v = y * factor + p1 * r2;
    xx = factor + x * (rise * x + 4 * p2), xy = rise * x * y + 2 * (p1 * x + p2 * y), yy = factor + y * (rise * y + 4 * p1);
  }
  __device__ bool is_unfolded(F trough) const { return xx > 0 && xx * yy > xy * xy && r2 < trough; }
};

__global__ void project_rows(const double* __restrict__ points, i64 count, const double* __restrict__ m, const double* __restrict__ shift,
                             const double* __restrict__ k, const double* __restrict__ coefficients, double* out) {
  const i64 row = thread_index();
  if (row >= count) return;
  const double* p = points + 3 * row;
  const auto seen = [&](int axis) { return m[3 * axis] * p[0] + m[3 * axis + 1] * p[1] + m[3 * axis + 2] * p[2] + shift[axis]; };
  const double depth = seen(2);
  const Distorted<double> d(seen(0) / depth, seen(1) / depth, coefficients);
  const double v = depth > 0 && d.is_unfolded(find_trough(coefficients)) ? d.v : (double)not_a_number();
  out[2 * row] = k[0] * d.u + k[1] * v + k[2], out[2 * row + 1] = k[4] * v + k[5];
}

// Blocks are 32 x 8. The matrices and coefficients are rounded to F once for each block.
template <class F>
__global__ void distort_pixels(const double* __restrict__ backward, const double* __restrict__ coefficients,
                               const double* __restrict__ inner, F* out, int height, int width) {
  __shared__ F m[21];
  if (threadIdx.y == 1 && threadIdx.x == 0) m[20] = find_trough(coefficients);
  if (const int i = threadIdx.x; threadIdx.y == 0 && i < 20) m[i] = i < 9 ? backward[i] : i < 14 ? coefficients[i - 9] : inner[i - 14];
  __syncthreads();
  const Tile tile = find_tile(height, width, 8, 32);
  const int column = tile.x + threadIdx.x, row = tile.y + threadIdx.y;
  if (column >= width || row >= height) return;
  const F *k = m + 14, scale = 1 / (m[6] * column + m[7] * row + m[8]);
  const Distorted<F> d((m[0] * column + m[1] * row + m[2]) * scale, (m[3] * column + m[4] * row + m[5]) * scale, m + 9);
  const F v = d.is_unfolded(m[20]) ? d.v : (F)not_a_number();
  F* pixel = out + 2 * ((i64)row * width + column);
  pixel[0] = k[0] * d.u + k[1] * v + k[2], pixel[1] = k[4] * v + k[5];
}

__global__ void invert_pixels(const double* __restrict__ pixels, i64 count, const double* __restrict__ inner, const double* __restrict__ coefficients,
                              bool as_pixels, int steps, double max_step, double tolerance, double* out) {
  const i64 row = thread_index();
  if (row >= count) return;
  const double v = (pixels[2 * row + 1] - inner[5]) / inner[4], u = (pixels[2 * row] - inner[2] - inner[1] * v) / inner[0];
  bool found = true;
  for (int i = 0; i < 5; i++) found &= coefficients[i] == 0;
  double x = found ? u : 0, y = found ? v : 0;
  for (int step = found ? steps : 0; step < steps; step++) {
    const Distorted<double> d(x, y, coefficients);
    const double du = u - d.u, dv = v - d.v, inverse = 1 / (d.xx * d.yy - d.xy * d.xy);
    const double dx = (d.yy * du - d.xy * dv) * inverse, dy = (d.xx * dv - d.xy * du) * inverse;
    const double length = sqrt(dx * dx + dy * dy), scale = 1 + x * x + y * y, fraction = fmin(max_step * scale / length, 1.0);
    x += fraction * dx, y += fraction * dy;
    if (!(length > tolerance * scale)) {
      found = d.is_unfolded(find_trough(coefficients));
      break;
    }
  }
  if (!found) x = y = not_a_number();
  if (as_pixels) out[2 * row] = inner[0] * x + inner[1] * y + inner[2], out[2 * row + 1] = inner[4] * y + inner[5];
  else out[3 * row] = x, out[3 * row + 1] = y, out[3 * row + 2] = 1;
}
