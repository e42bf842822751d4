#include "fit/refits.cuh"
#include "fit/two_views.cuh"

// Without a run-time index, which would copy the list to local memory.
__device__ inline double pick(const Values<double, 8>& values, int index) {
  double value = values[0];
#pragma unroll
  for (int i = 1; i < 8; i++) value = i == index ? values[i] : value;
  return value;
}

// One thread for each sample. It also clears the counter of `optimize_locally`, which saves a launch.
template <int KIND>
__global__ void __launch_bounds__(64, 1) solve_samples(const double* __restrict__ points, i64 total, Values<int, 4> shape, Values<double, 4> tolerances,
                                                    const double* __restrict__ plane, int solutions, u32 key, i64 first, i64 count, double* out, u32* counter) {
  constexpr int MAX_SIZE = KIND == FUNDAMENTAL ? 7 : 4;
  const Estimator e(shape, tolerances);
  const i64 sample = thread_index(), spare = total - e.sample_size;
  if (sample >= count) return;
  if (sample == 0 && counter) *counter = 0;
  const u32 stream = scramble((u32)(first + sample) ^ key);
  i64 rows[MAX_SIZE];
#pragma unroll
  for (int i = 0; i < MAX_SIZE; i++) {
    rows[i] = (i64)scramble(stream + i * 0x9E3779B9u) * (i + spare + 1) >> 32;
#pragma unroll
    for (int earlier = 0; earlier < i; earlier++)
      if (rows[earlier] == rows[i]) rows[i] = spare + i;
  }
  out += sample * solutions * e.parameters;
  for (int i = 0; i < solutions * e.parameters; i++) out[i] = not_a_number();
  if constexpr (KIND == HOMOGRAPHY) {
    four_point(points, rows, e.min_area, out);
  } else if constexpr (KIND == FUNDAMENTAL) {
    if (plane) plane_and_two_points(points, rows, plane, out);
    else seven_point(points, rows, e.min_area, out);
  } else {
    // About the first point, so that repeated points give exact zeros.
    const Row<double> o = load_row<KIND>(points, rows[0], e.size);
    double sums[count_slot(KIND)] = {1};
#pragma unroll
    for (int i = 1; i < MAX_SIZE; i++)
      if (i < e.sample_size) {
        const Row<double> p = load_row<KIND>(points, rows[i], e.size);
        add_moments<KIND>(sums, {p.x - o.x, p.y - o.y, p.z - o.z, p.u - o.u, p.v - o.v, p.w - o.w}, 1);
      }
    solve_closed_form<KIND>(sums, o, e, out);
  }
}

// A warp for each model. The block rounds each tile of points to float once, for all its warps.
template <int KIND>
__global__ void __launch_bounds__(THREADS) score_rows(const double* __restrict__ points, i64 total, int size, const double* __restrict__ models,
                                                      i64 count, int parameters, float relative, double* out) {
  constexpr int TILE = 1024;
  __shared__ float tile[6][TILE];
  const i64 own = thread_index() / 32;
  const Model<KIND, float> model(models + min(own, count - 1) * parameters, size);
  const bool solved = own < count && model.m[0] == model.m[0];
  float score = 0, inliers = 0;
  for (i64 first = 0; first < total; first += TILE) {
    const int rows = min((i64)TILE, total - first);
    for (int i = threadIdx.x; i < rows; i += THREADS) {
      const Row<double> p = load_row<KIND>(points, first + i, size);
      tile[0][i] = p.x, tile[1][i] = p.y, tile[2][i] = p.z, tile[3][i] = p.u, tile[4][i] = p.v, tile[5][i] = p.w;
    }
    __syncthreads();
    for (int i = threadIdx.x % 32; solved && i < rows; i += 32) {
      const float term = 1 - relative * model.squared_residual({tile[0][i], tile[1][i], tile[2][i], tile[3][i], tile[4][i], tile[5][i]});
      if (term > 0) score += term, inliers++;
    }
    __syncthreads();
  }
  if (solved) score = warp_sum(score), inliers = warp_sum(inliers);
  if (own < count && threadIdx.x % 32 == 0) out[2 * own] = score, out[2 * own + 1] = inliers;
}

// A block takes one model through all the thresholds.
template <int KIND>
__global__ void __launch_bounds__(THREADS, 1) refine_whole(const double* __restrict__ points, i64 total, Values<int, 4> shape, Values<double, 4> tolerances,
                                                        const double* __restrict__ models, Values<double, 8> thresholds, int steps, double softness, double* out) {
  __shared__ Workspace w;
  const Estimator e(shape, tolerances);
  copy_model(models + blockIdx.x * e.parameters, w.model, e);
#pragma unroll 1
  for (int step = 0; step < steps; step++) refit<KIND>(points, total, e, pick(thresholds, step), softness, w);
  copy_model(w.model, out + blockIdx.x * e.parameters, e);
}

// One refit of model blockIdx.y to many points. Each block sums a piece, and the last to finish solves.
template <int KIND>
__global__ void __launch_bounds__(THREADS, 1) refine_in_pieces(const double* __restrict__ points, i64 total, Values<int, 4> shape, Values<double, 4> tolerances,
                                                            const double* models, double threshold, double softness, double* pieces, u32* counters, double* out) {
  __shared__ Workspace w;
  const Estimator e(shape, tolerances);
  copy_model(models + blockIdx.y * e.parameters, w.model, e);
  sum_inliers<KIND>(points, total * blockIdx.x / gridDim.x, total * (blockIdx.x + 1) / gridDim.x, e, threshold, softness, w);
  pieces += (i64)blockIdx.y * gridDim.x * MAX_SUMS + threadIdx.x;
  if (threadIdx.x < sums_of(KIND)) pieces[blockIdx.x * MAX_SUMS] = w.sums[threadIdx.x];
  if (!is_last_block(counters + blockIdx.y, gridDim.x)) return;
  if (threadIdx.x < sums_of(KIND)) {
    double sum = 0;
    for (int piece = 0; piece < gridDim.x; piece++) sum += __ldcg(pieces + piece * MAX_SUMS);
    w.sums[threadIdx.x] = sum;
  }
  __syncthreads();
  if (threadIdx.x < 32) refit_from_sums<KIND>(w.sums, e, w.model);
  __syncthreads();
  copy_model(w.model, out + blockIdx.y * e.parameters, e);
}

// Writes the two scores of `w.model`, and then the model.
template <int KIND>
__device__ inline void store_finalist(const double* __restrict__ points, i64 total, const Estimator& e, double threshold, Workspace& w, double* out) {
  const Model<KIND, double> model(w.model, e.size);
  const double relative = 1 / (threshold * threshold);
  double score = 0, inliers = 0;
  for (i64 row = threadIdx.x; row < total; row += THREADS) {
    const double term = 1 - relative * model.squared_residual(load_row<KIND>(points, row, e.size));
    if (term > 0) score += term, inliers++;
  }
  score = reduce_block(score, w), inliers = reduce_block(inliers, w);
  if (threadIdx.x == 0) out[0] = score, out[1] = inliers;
  copy_model(w.model, out + 2, e);
}

// Block b finds the model of rank b, and scores it before and after its refits. The last picks the winner.
template <int KIND>
__global__ void __launch_bounds__(THREADS, 1) optimize_locally(const double* __restrict__ points, i64 total, Values<int, 4> shape, Values<double, 4> tolerances,
                                                            const double* __restrict__ models, const double* __restrict__ scores, int count, int solutions,
                                                            double threshold, Values<double, 8> shrinking, int steps, double softness, double resolution,
                                                            double* finalists, u32* counter, double* best_model, double* best_scores) {
  __shared__ Workspace w;
  const Estimator e(shape, tolerances);
  const int stride = 2 + e.parameters;
  double key = infinity();  // orders by rounded score and then by row, and is exact in a double
  for (int rank = 0; rank <= blockIdx.x; rank++) {
    double best = 0;
    for (int row = threadIdx.x; row < count; row += THREADS) {
      const double own = rint(scores[2 * row] / resolution) * count + (count - 1 - row);
      if (own < key) best = fmax(best, own);
    }
    key = reduce_block<true>(best, w);
  }
  copy_model(models + (count - 1 - (i64)key % count) * e.parameters, w.model, e);
  store_finalist<KIND>(points, total, e, threshold, w, finalists + (gridDim.x + blockIdx.x) * stride);
#pragma unroll 1
  for (int step = 0; step < steps; step++) refit<KIND>(points, total, e, pick(shrinking, step) * threshold, softness, w);
  store_finalist<KIND>(points, total, e, threshold, w, finalists + blockIdx.x * stride);
  if (!is_last_block(counter, gridDim.x)) return;

  double solved = 0;
  for (int first = threadIdx.x * solutions; first < count; first += THREADS * solutions) {
    bool any = false;
    for (int row = first; row < first + solutions; row++) any |= models[(i64)row * e.parameters] * 0 == 0;
    solved += any;
  }
  solved = reduce_block(solved, w);
  const double* winner = finalists;
  for (int row = 1; row < 2 * gridDim.x; row++)
    if (rint(__ldcg(finalists + row * stride) / resolution) > rint(__ldcg(winner) / resolution)) winner = finalists + row * stride;
  if (threadIdx.x < e.parameters) best_model[threadIdx.x] = __ldcg(winner + 2 + threadIdx.x);
  if (threadIdx.x < 3) best_scores[threadIdx.x] = threadIdx.x < 2 ? __ldcg(winner + threadIdx.x) : solved;
}
