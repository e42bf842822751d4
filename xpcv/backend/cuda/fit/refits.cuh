// Refitting a model to its inliers, by whole blocks. Sums are taken in a fixed order, so that results repeat.
#include "fit/models.cuh"

constexpr int THREADS = 256, WARPS = THREADS / 32;

struct Workspace { double model[MAX_PARAMETERS], sums[MAX_SUMS], partial[WARPS][MAX_SUMS]; };

// Every thread gets the block's sum, or its greatest value.
template <bool MAX = false> __device__ inline double reduce_block(double value, Workspace& w) {
  value = MAX ? warp_max(value) : warp_sum(value);
  if (threadIdx.x % 32 == 0) w.partial[threadIdx.x / 32][0] = value;
  __syncthreads();
  value = w.partial[0][0];
  for (int warp = 1; warp < WARPS; warp++) value = MAX ? fmax(value, w.partial[warp][0]) : value + w.partial[warp][0];
  __syncthreads();
  return value;
}

// Lanes swap half of their sums at each step, so a warp adds N sums in N shuffles and not 5 N.
template <int N, int STEP = 16> __device__ inline void fold(double* sums) {
  const bool upper = threadIdx.x & STEP;
#pragma unroll
  for (int i = 0; i < N / 2; i++) {
    const double low = sums[i], high = sums[i + N / 2];
    sums[i] = (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, STEP);
  }
  if constexpr (STEP > 1) fold<N / 2, STEP / 2>(sums);
}

// `w.sums` over the inliers of `w.model` among the rows first..last.
template <int KIND>
__device__ inline void sum_inliers(const double* __restrict__ points, i64 first, i64 last, const Estimator& e, double threshold, double softness, Workspace& w) {
  constexpr int SUMS = sums_of(KIND), EACH = SUMS / 32;
  const Model<KIND, double> model(w.model, e.size);
  const double relative = 1 / (threshold * threshold);
  double sums[SUMS] = {};
#pragma unroll 1
  for (i64 row = first + threadIdx.x; row < last; row += THREADS) {
    const Row<double> p = load_row<KIND>(points, row, e.size);
    const double squared = relative * model.squared_residual(p);
    if (squared < 1) add_row<KIND>(sums, model, p, 1 / (1 + softness * squared));
  }
  fold<SUMS>(sums);
#pragma unroll
  for (int i = 0; i < EACH; i++) w.partial[threadIdx.x / 32][threadIdx.x % 32 * EACH + i] = sums[i];
  __syncthreads();
  if (threadIdx.x < SUMS) {
    double sum = 0;
    for (int warp = 0; warp < WARPS; warp++) sum += w.partial[warp][threadIdx.x];
    w.sums[threadIdx.x] = sum;
  }
  __syncthreads();
}

template <int KIND>
__device__ inline void refit(const double* __restrict__ points, i64 total, const Estimator& e, double threshold, double softness, Workspace& w) {
  sum_inliers<KIND>(points, 0, total, e, threshold, softness, w);
  if (threadIdx.x < 32) refit_from_sums<KIND>(w.sums, e, w.model);
  __syncthreads();
}

__device__ inline void copy_model(const double* from, double* to, const Estimator& e) {
  if (threadIdx.x < e.parameters) to[threadIdx.x] = from[threadIdx.x];
  __syncthreads();
}

// Whether this is the last of `blocks` to get here. It then sees their writes, and leaves the counter at 0.
__device__ inline bool is_last_block(u32* counter, u32 blocks) {
  __shared__ bool last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    last = atomicAdd(counter, 1u) == blocks - 1;
    if (last) *counter = 0;
  }
  __syncthreads();
  return last;
}
