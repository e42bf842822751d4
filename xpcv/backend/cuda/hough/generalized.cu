#include "hough/offset_voting.cuh"

// A warp for each centre. Its lanes share the points of the outline, which are rows of x, y and a normal.
__global__ void fit_each_outline(const double* __restrict__ centers, const double* __restrict__ xy, const double* __restrict__ normals,
                                 const int* __restrict__ rows, int slots, int height, int width, const double* __restrict__ outline, int points,
                                 const double* __restrict__ tolerances, int rounds, double min_cosine, double damping, double* out) {
  const Edges edges = {xy, normals, rows + (i64)(blockIdx.x / slots) * height * width, height, width, min_cosine};
  double x = centers[2 * (i64)blockIdx.x], y = centers[2 * (i64)blockIdx.x + 1], coverage = 0, closeness = 0;
  for (int round = 0; round < rounds && x == x; round++) {
    double sums[7] = {};
    for (const double* point = outline + 4 * threadIdx.x; point < outline + 4 * points; point += 4 * 32) {
      const double u = point[2], v = point[3], tolerance = tolerances[round];
      const Support found = edges.nearest(x + point[0], y + point[1], u, v, tolerance);
      if (found.cosine == 0) continue;
      const double residual = (found.x - x - point[0]) * u + (found.y - y - point[1]) * v, w = 1 - residual * residual / (tolerance * tolerance);
      sums[0] += w * u * u, sums[1] += w * u * v, sums[2] += w * v * v, sums[3] += w * u * residual, sums[4] += w * v * residual, sums[5] += 1, sums[6] += w;
    }
#pragma unroll
    for (int i = 0; i < 7; i++) sums[i] = warp_sum(sums[i]);
    const double a = sums[0] + damping, b = sums[1], c = sums[2] + damping;
    x += (c * sums[3] - b * sums[4]) / (a * c - b * b), y += (a * sums[4] - b * sums[3]) / (a * c - b * b);
    coverage = sums[5] / points, closeness = sums[6] / points;
  }
  out += 4 * (i64)blockIdx.x;
  if (threadIdx.x == 0) out[0] = x, out[1] = y, out[2] = coverage, out[3] = closeness;
}
