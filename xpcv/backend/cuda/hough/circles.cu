#include "hough/offset_voting.cuh"

enum Setting { TOLERANCE, TWIN_GAP, TWIN_TOLERANCE, TWIN_FRACTION, MIN_COSINE, DAMPING, MIN_COVERAGE };  // the fields of `Fitting`

// A warp for each circle. Its lanes share the spokes, of which there are at most 128.
__global__ void fit_each_circle(const double* __restrict__ centers, double radius, const double* __restrict__ xy, const double* __restrict__ normals,
                                const int* __restrict__ rows, int slots, int height, int width, const double* __restrict__ outward, int spokes,
                                const double* __restrict__ tolerances, int rounds, Values<double, 7> fitting, double* out) {
  __shared__ signed char facing[128], sides[128];
  const Edges edges = {xy, normals, rows + (i64)(blockIdx.x / slots) * height * width, height, width, fitting[MIN_COSINE]};
  const int lane = threadIdx.x;
  double x = centers[2 * (i64)blockIdx.x], y = centers[2 * (i64)blockIdx.x + 1];
  out += 4 * (i64)blockIdx.x;
  if (x != x) {
    if (lane < 4) out[lane] = lane < 3 ? x : 0;
    return;
  }
  // The sign of the supporting edge's cosine, or 0, and its residual.
  auto measure = [&](int spoke, double shift, double tolerance, double& residual) {
    const double u = outward[2 * spoke], v = outward[2 * spoke + 1];
    const Support found = edges.nearest(x + (radius + shift) * u, y + (radius + shift) * v, u, v, tolerance);
    residual = sqrt((found.x - x) * (found.x - x) + (found.y - y) * (found.y - y)) - radius;
    return (found.cosine > 0) - (found.cosine < 0);
  };

  for (int round = 0, polarity = 0; round < rounds; round++) {
    double sums[9] = {}, residual;
    int signs = 0;
    for (int spoke = lane; spoke < spokes; spoke += 32) {
      const int sign = facing[spoke] = measure(spoke, 0, tolerances[round], residual);
      sides[spoke] = fabs(residual) < fitting[TOLERANCE] ? sign : 0;
      signs += sign;
      if (!sign || sign * polarity < 0) continue;
      const double u = outward[2 * spoke], v = outward[2 * spoke + 1], root = 1 - residual * residual / (tolerances[round] * tolerances[round]);
      const double terms[9] = {u * u, u * v, u, v * v, v, 1, u * residual, v * residual, residual};
#pragma unroll
      for (int i = 0; i < 9; i++) sums[i] += root * root * terms[i];
    }
#pragma unroll
    for (int i = 0; i < 9; i++) sums[i] = warp_sum(sums[i]);
    polarity = round == 0 ? 2 * warp_sum(signs) + 1 : 0;
    // Eliminate the radius, and solve for the centre.
    const double n = sums[5] + fitting[DAMPING], u = sums[2] / n, v = sums[4] / n;
    const double a = sums[0] + fitting[DAMPING] - u * sums[2], b = sums[1] - u * sums[4], c = sums[3] + fitting[DAMPING] - v * sums[4];
    const double p = sums[6] - u * sums[8], q = sums[7] - v * sums[8], dx = (c * p - b * q) / (a * c - b * b), dy = (a * q - b * p) / (a * c - b * b);
    x += dx, y += dy, radius += sums[8] / n - u * dx - v * dy;
  }
  __syncwarp();

  int found = 0;
  auto in_run = [&](int i) { return abs(sides[(i + spokes - 1) % spokes] + sides[i % spokes] + sides[(i + 1) % spokes]) == 3; };
  for (int spoke = lane; spoke < spokes; spoke += 32) found += in_run(spoke + spokes - 1) || in_run(spoke) || in_run(spoke + 1);
  found = warp_sum(found);
  if (!((double)found / spokes >= fitting[MIN_COVERAGE])) found = 0;
  double middle = radius;
  for (int way = -1; found && way <= 1; way += 2) {
    double paired = 0, total = 0, residual;
    for (int spoke = lane; spoke < spokes; spoke += 32)
      if (measure(spoke, way * fitting[TWIN_GAP], fitting[TWIN_TOLERANCE], residual) * facing[spoke] < 0) paired += 1, total += residual;
    paired = warp_sum(paired), total = warp_sum(total);
    if (paired > fitting[TWIN_FRACTION] * found) middle = radius + total / paired / 2;
  }
  if (lane == 0) out[0] = x, out[1] = y, out[2] = middle, out[3] = (double)found / spokes;
}
