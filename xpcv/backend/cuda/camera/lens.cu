#include "common/common.cuh"

// The squared radius at which the radial distortion runs backward fastest, if it later recovers. Only five
// coefficients have a closed form; for the others it is `*fold`.
__device__ inline double find_trough(const double* coefficients, int terms, const double* fold) {
  if (terms != 5) return *fold;
  const double k1 = coefficients[0], k2 = coefficients[1], k3 = coefficients[4], root = sqrt(25 * k2 * k2 - 63 * k1 * k3);
  const double r2 = k2 > 0 ? -3 * k1 / (root + 5 * k2) : (root - 5 * k2) / (21 * k3);
  return r2 > 0 && 1 + r2 * (3 * k1 + r2 * (5 * k2 + 7 * r2 * k3)) <= 0 ? r2 : LARGEST;
}

// A distorted point, and the Jacobian there. Four terms are a fisheye's, and eight have a denominator.
template <class F> struct Distorted {
  F u, v, xx, xy, yy, r2, factor, rise;
  __device__ Distorted(F x, F y, const F* k, int terms) {
    const F p1 = terms == 4 ? 0 : k[2], p2 = terms == 4 ? 0 : k[3];
    r2 = x * x + y * y;
    if (terms == 4) {
      const F radius = sqrt(r2 + (F)1e-30), angle = atan(radius), a2 = angle * angle;
      const F slope = 1 + a2 * (3 * k[0] + a2 * (5 * k[1] + a2 * (7 * k[2] + a2 * 9 * k[3])));
      factor = angle / radius * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3]))));
      rise = (slope / (1 + r2) - factor) / (r2 + (F)1e-30);
    } else {
      factor = 1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4])), rise = 2 * (k[0] + r2 * (2 * k[1] + 3 * r2 * k[4]));
    }
    if (terms == 8) {
      const F scale = 1 / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));
      factor *= scale, rise = (rise - factor * 2 * (k[5] + r2 * (2 * k[6] + 3 * r2 * k[7]))) * scale;
    }
    const F both = factor + 2 * (p1 * y + p2 * x);
    u = x * both + p2 * r2, v = y * both + p1 * r2;
    xx = both + x * (rise * x + 4 * p2), xy = rise * x * y + 2 * (p1 * x + p2 * y), yy = both + y * (rise * y + 4 * p1);
  }
  __device__ bool is_unfolded(F trough) const { return xx > 0 && xx * yy > xy * xy && r2 < trough; }
};

// The squared radius at each of `count` angles from the axis, if the distortion runs backward there.
__global__ void find_folds(const double* __restrict__ coefficients, int terms, int count, double* out) {
  const i64 at = thread_index();
  if (at >= count) return;
  const Distorted<double> d(tan(1.5707963267948966 * at / count), 0, coefficients, terms);
  out[at] = d.factor + d.rise * d.r2 > 0 ? LARGEST : d.r2;
}

__global__ void project_rows(const double* __restrict__ points, i64 count, const double* __restrict__ m, const double* __restrict__ shift,
                             const double* __restrict__ k, const double* __restrict__ coefficients, int terms,
                             const double* __restrict__ fold, double* out) {
  const i64 row = thread_index();
  if (row >= count) return;
  const double* p = points + 3 * row;
  const auto seen = [&](int axis) { return m[3 * axis] * p[0] + m[3 * axis + 1] * p[1] + m[3 * axis + 2] * p[2] + shift[axis]; };
  const double depth = seen(2);
  const Distorted<double> d(seen(0) / depth, seen(1) / depth, coefficients, terms);
  const double v = depth > 0 && d.is_unfolded(find_trough(coefficients, terms, fold)) ? d.v : (double)not_a_number();
  out[2 * row] = k[0] * d.u + k[1] * v + k[2], out[2 * row + 1] = k[4] * v + k[5];
}

// Blocks are 32 x 8. The matrices and coefficients are rounded to F once for each block.
template <class F>
__global__ void distort_pixels(const double* __restrict__ backward, const double* __restrict__ coefficients, int terms,
                               const double* __restrict__ fold, const double* __restrict__ inner, F* out, int height, int width) {
  __shared__ F m[24];
  if (threadIdx.y == 1 && threadIdx.x == 0) m[23] = find_trough(coefficients, terms, fold);
  if (const int i = threadIdx.x; threadIdx.y == 0 && i < 15 + terms) m[i] = i < 9 ? backward[i] : i < 15 ? inner[i - 9] : coefficients[i - 15];
  __syncthreads();
  const Tile tile = find_tile(height, width, 8, 32);
  const int column = tile.x + threadIdx.x, row = tile.y + threadIdx.y;
  if (column >= width || row >= height) return;
  const F *k = m + 9, scale = 1 / (m[6] * column + m[7] * row + m[8]);
  const Distorted<F> d((m[0] * column + m[1] * row + m[2]) * scale, (m[3] * column + m[4] * row + m[5]) * scale, m + 15, terms);
  const F v = d.is_unfolded(m[23]) ? d.v : (F)not_a_number();
  F* pixel = out + 2 * ((i64)row * width + column);
  pixel[0] = k[0] * d.u + k[1] * v + k[2], pixel[1] = k[4] * v + k[5];
}

__global__ void invert_pixels(const double* __restrict__ pixels, i64 count, const double* __restrict__ inner, const double* __restrict__ coefficients,
                              int terms, const double* __restrict__ fold, bool as_pixels, int steps, double max_step, double tolerance, double* out) {
  const i64 row = thread_index();
  if (row >= count) return;
  const double v = (pixels[2 * row + 1] - inner[5]) / inner[4], u = (pixels[2 * row] - inner[2] - inner[1] * v) / inner[0];
  bool found = terms != 4;
  for (int i = 0; i < terms; i++) found &= coefficients[i] == 0;
  double x = found ? u : 0, y = found ? v : 0;
  for (int step = found ? steps : 0; step < steps; step++) {
    const Distorted<double> d(x, y, coefficients, terms);
    const double du = u - d.u, dv = v - d.v, inverse = 1 / (d.xx * d.yy - d.xy * d.xy);
    const double dx = (d.yy * du - d.xy * dv) * inverse, dy = (d.xx * dv - d.xy * du) * inverse;
    const double length = sqrt(dx * dx + dy * dy), scale = 1 + x * x + y * y, fraction = fmin(max_step * scale / length, 1.0);
    x += fraction * dx, y += fraction * dy;
    if (!(length > tolerance * scale)) {
      found = d.is_unfolded(find_trough(coefficients, terms, fold));
      break;
    }
  }
  if (!found) x = y = not_a_number();
  if (as_pixels) out[2 * row] = inner[0] * x + inner[1] * y + inner[2], out[2 * row + 1] = inner[4] * y + inner[5];
  else out[3 * row] = x, out[3 * row + 1] = y, out[3 * row + 2] = 1;
}
