#include "fit/refits.cuh"

// Lists the rows of the inliers in order.
__device__ inline void list_inliers(const bool* inliers, int total, int* rows) {
  __shared__ int counts[WARPS];
  for (int first = 0, listed = 0; first < total; first += THREADS) {
    const int row = first + threadIdx.x;
    const bool fits = row < total && inliers[row];
    const u32 lanes = __ballot_sync(ALL_LANES, fits);
    if (threadIdx.x % 32 == 0) counts[threadIdx.x / 32] = __popc(lanes);
    __syncthreads();
    for (int warp = 0; warp < WARPS; listed += counts[warp++])
      if (fits && warp == threadIdx.x / 32) rows[listed + __popc(lanes & ((1u << threadIdx.x % 32) - 1))] = row;
    __syncthreads();
  }
}

// One block. `rows` has room for every row, and `tables` for twice as many on each side.
template <int KIND>
__global__ void __launch_bounds__(THREADS, 1) refit_and_measure(const double* __restrict__ points, int total, Values<int, 4> shape, Values<double, 4> tolerances,
                                                             const double* __restrict__ start, double threshold, int steps, int max_passes, double softness,
                                                             double surroundings, double precision_factor, double min_precision, double cell_size,
                                                             double cell_shift, int triangles, const double* __restrict__ extra, int extras,
                                                             int* rows, u64* tables, bool* inliers, double* out) {
  constexpr int SIDES = sides_of(KIND);
  __shared__ Workspace w;
  __shared__ double before[MAX_PARAMETERS];
  const Estimator e(shape, tolerances);
  const double limit = threshold * threshold;
  copy_model(start, w.model, e);
  for (int pass = 0; pass < max_passes; pass++) {
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
      copy_model(w.model, before, e);
      refit<KIND>(points, total, e, threshold, softness, w);
    }
    const Model<KIND, double> model(w.model, e.size), earlier(before, e.size);
    bool changed = false;
    for (int row = threadIdx.x; row < total; row += THREADS) {
      const Row<double> p = load_row<KIND>(points, row, e.size);
      changed |= (model.squared_residual(p) < limit) != (earlier.squared_residual(p) < limit);
    }
    if (!reduce_block(changed, w)) break;
  }

  const Model<KIND, double> model(w.model, e.size);
  double count = 0, nearby = 0, squares = 0, largest = 0;
  for (int row = threadIdx.x; row < total; row += THREADS) {
    const double error = model.squared_residual(load_row<KIND>(points, row, e.size));
    if ((inliers[row] = error < limit)) count++, squares += error, largest = fmax(largest, error);
    else nearby += error < surroundings * surroundings * limit;
  }
  for (int at = threadIdx.x; at < 2 * SIDES * total; at += THREADS) tables[at] = 0;
  count = reduce_block(count, w), nearby = reduce_block(nearby, w), squares = reduce_block(squares, w);
  const double precision = fmin(precision_factor * sqrt(reduce_block<true>(largest, w)) + min_precision * threshold, threshold);

  double distinct = count, slivers = 0;
  for (int side = 0; side < SIDES; side++) {
    int cells = 0;
    for (int row = threadIdx.x; row < total; row += THREADS)
      if (inliers[row]) cells += enter_cell(tables + side * 2 * total, 2 * total, points + (SIDES * row + side) * e.size, e.size, cell_size * precision, cell_shift);
    distinct = fmin(distinct, reduce_block(cells, w));
  }
  if (SIDES == 2 && e.size == 2) {
    list_inliers(inliers, total, rows);
    for (int i = threadIdx.x; i < triangles; i += THREADS) {
      const auto corner = [&](int which) { return points + 2 + (count ? 4 * rows[(i + which * triangles) * (int)count / (3 * triangles)] : 0); };
      const double *a = corner(0), *b = corner(1), *c = corner(2), x = b[0] - a[0], y = b[1] - a[1], u = c[0] - a[0], v = c[1] - a[1];
      const double longest = fmax(fmax(x * x + y * y, u * u + v * v), (x - u) * (x - u) + (y - v) * (y - v));
      slivers += (x * v - y * u) * (x * v - y * u) <= precision * precision * longest;
    }
    slivers = reduce_block(slivers, w) / triangles;
  }
  copy_model(w.model, out, e);
  out += e.parameters;
  if (threadIdx.x == 0) out[0] = count, out[1] = nearby, out[2] = squares, out[3] = precision, out[4] = distinct, out[5] = slivers;
  if (threadIdx.x < extras) out[6 + threadIdx.x] = extra[threadIdx.x];
}

// One block. The median is selected among floats, a byte at a time; their bits order as they do.
template <int KIND>
__global__ void __launch_bounds__(THREADS, 1) follow_median(const double* __restrict__ points, int total, Values<int, 4> shape, Values<double, 4> tolerances,
                                                         const double* __restrict__ start, double threshold, int steps, double radius, int min_points,
                                                         double factor, double min_threshold, double max_threshold, u32* errors, double* out, double* out_threshold) {
  __shared__ Workspace w;
  __shared__ int histogram[THREADS];
  const Estimator e(shape, tolerances);
  copy_model(start, w.model, e);
#pragma unroll 1
  for (int step = 0; step < steps; step++) {
    const Model<KIND, double> model(w.model, e.size);
    int near = 0;
    for (int row = threadIdx.x; row < total; row += THREADS) {
      const double error = model.squared_residual(load_row<KIND>(points, row, e.size));
      errors[row] = __float_as_uint((float)error), near += error < radius * radius * threshold * threshold;
    }
    near = reduce_block(near, w);
    if (near < min_points) break;
    u32 median = 0;
    for (int shift = 24, rank = near / 2; shift >= 0; shift -= 8) {
      histogram[threadIdx.x] = 0;
      __syncthreads();
      for (int row = threadIdx.x; row < total; row += THREADS)
        if ((u64)(errors[row] ^ median) >> (shift + 8) == 0) atomicAdd(histogram + (errors[row] >> shift & 255), 1);
      __syncthreads();
      u32 digit = 0;
      while (rank >= histogram[digit]) rank -= histogram[digit++];
      median |= digit << shift;
      __syncthreads();
    }
    threshold = fmin(fmax(factor * sqrt((double)__uint_as_float(median)), min_threshold), max_threshold);
    refit<KIND>(points, total, e, threshold, 0, w);
  }
  copy_model(w.model, out, e);
  if (threadIdx.x == 0) *out_threshold = threshold;
}
