#include "fit/refits.cuh"

// One block. `table` has two slots for each match.
__global__ void __launch_bounds__(THREADS, 1) tally_in_block(const double* __restrict__ source, const double* __restrict__ destination, const float* __restrict__ source_scale,
                                                          const float* __restrict__ destination_scale,
                                                          const float* __restrict__ source_angle, const float* __restrict__ destination_angle, int total,
                                                          const double* __restrict__ matrix, int height, int width, double threshold, double min_cosine,
                                                          double max_log_zoom, double cell, u64* table, double* out) {
  __shared__ Workspace w;
  for (int at = threadIdx.x; at < 2 * total; at += THREADS) table[at] = 0;
  __syncthreads();
  const Matrix m = load_matrix(matrix);
  const auto apply = [&](Vector point) { const Vector moved = m * point; return moved * (1 / moved.z); };
  double inliers = 0, in_overlap = 0, supporting = 0, log_zooms = 0, log_scales = 0;
  for (int row = threadIdx.x; row < total; row += THREADS) {
    const Vector p = {source[2 * row], source[2 * row + 1], 1}, q = {destination[2 * row], destination[2 * row + 1], 1}, moved = apply(p);
    in_overlap += moved.x >= 0 && moved.x < width && moved.y >= 0 && moved.y < height;
    if (!(dot(moved - q, moved - q) < threshold * threshold)) continue;
    const double c = cosf(source_angle[row]), s = sinf(source_angle[row]), log_zoom = logf(destination_scale[row] / source_scale[row]);
    const Vector along = apply(p + Vector{c, s, 0}) - moved, across = apply(p + Vector{-s, c, 0}) - moved;
    const double cosine = (across.y * cosf(destination_angle[row]) - across.x * sinf(destination_angle[row])) * rsqrt(dot(across, across));
    if (cosine > min_cosine && fabs(logf(cross(along, across).z) / 2 - log_zoom) < max_log_zoom)
      supporting += enter_cell(table, 2 * total, source + 2 * row, 2, cell, 0);
    inliers++, log_zooms += log_zoom, log_scales += logf(destination_scale[row]);
  }
  inliers = reduce_block(inliers, w), in_overlap = reduce_block(in_overlap, w), supporting = reduce_block(supporting, w);
  log_zooms = reduce_block(log_zooms, w), log_scales = reduce_block(log_scales, w);
  if (threadIdx.x < 9) out[threadIdx.x] = matrix[threadIdx.x];
  if (threadIdx.x == 0) out[9] = inliers, out[10] = in_overlap, out[11] = supporting, out[12] = log_zooms / inliers, out[13] = log_scales / inliers;
}
