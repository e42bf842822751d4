#include "fit/two_views.cuh"

// One thread for each sample of 4 (a homography) or 7 (up to three fundamental matrices).
template <int SIZE>
__global__ void solve_samples(const double* __restrict__ points, i64 total, u32 key, i64 first, i64 count, double* out) {
  const i64 sample = thread_index(), spare = total - SIZE;
  if (sample >= count) return;
  const u32 stream = scramble((u32)(first + sample) ^ key);
  i64 rows[7];
  for (int slot = 0; slot < SIZE; slot++) {
    rows[slot] = (i64)scramble(stream + slot * 0x9E3779B9u) * (slot + spare + 1) >> 32;
    for (int earlier = 0; earlier < slot; earlier++)
      if (rows[earlier] == rows[slot]) rows[slot] = spare + slot;
  }
  constexpr int ENTRIES = SIZE == 4 ? 9 : 27;
  out += sample * ENTRIES;
  for (int i = 0; i < ENTRIES; i++) out[i] = not_a_number();
  if (SIZE == 4) four_point(points, rows, out);
  else seven_point(points, rows, out);
}

// One warp for each model and each piece of the points. `out` is (models, pieces, 2).
__global__ void score_pieces(const float* __restrict__ points, i64 total, int width, int kind, const double* __restrict__ models,
                             i64 count, int entries, int piece, int pieces, float relative, double* out) {
  const i64 warp = thread_index() / 32, model = warp / pieces, first = warp % pieces * piece;
  if (model >= count) return;
  float m[12], gain = 0, inliers = 0;
#pragma unroll
  for (int i = 0; i < 12; i++) m[i] = i < entries ? (float)models[model * entries + i] : 0;
  if (m[0] == m[0]) {
    for (i64 row = first + threadIdx.x % 32; row < min(first + piece, total); row += 32) {
      const float value = 1 - relative * squared_residual(kind, m, points + row * width, width);
      if (value > 0) gain += value, inliers++;
    }
    gain = warp_sum(gain), inliers = warp_sum(inliers);
  }
  if (threadIdx.x % 32 == 0) out[2 * warp] = gain, out[2 * warp + 1] = inliers;
}

// The lower triangle of the normal matrix, row by row, then the gradient as a tenth row, then the inliers.
constexpr int SUMS = 55;
__device__ inline int slot(int row, int column) { return row * (row + 1) / 2 + column; }

__device__ inline void add_equation(double* sums, Vector a, Vector b, Vector c, double error, double weight) {
  const double row[10] = {a.x, a.y, a.z, b.x, b.y, b.z, c.x, c.y, c.z, error};
#pragma unroll
  for (int i = 0; i < 10; i++)
#pragma unroll
    for (int j = 0; j <= i && j < 9; j++) sums[slot(i, j)] += weight * row[i] * row[j];
}

__device__ inline void take_step(double* model, bool epipolar, double* normal) {
  double stiffness = 1e-30, trial[9];
  for (int i = 0; i < 9; i++) stiffness += normal[slot(i, i)];
  store_unit(trial, cofactors(load_matrix(model)));
  for (int i = 0; i < 10; i++)  // Cholesky's factorisation; the tenth row comes out forward-substituted
    for (int j = 0; j <= i && j < 9; j++) {
      double value = normal[slot(i, j)];
      if (i < 9) value += stiffness * (100 * (model[i] * model[j] + (epipolar ? trial[i] * trial[j] : 0)) + (i == j ? 1e-11 : 0));
      for (int k = 0; k < j; k++) value -= normal[slot(i, k)] * normal[slot(j, k)];
      normal[slot(i, j)] = i == j ? 1 / sqrt(value) : value * normal[slot(j, j)];
    }
  for (int i = 8; i >= 0; i--) {
    for (int k = i + 1; k < 9; k++) normal[slot(9, i)] -= normal[slot(k, i)] * normal[slot(9, k)];
    trial[i] = model[i] - (normal[slot(9, i)] *= normal[slot(i, i)]);
  }
  for (int pass = 0; epipolar && pass < 3; pass++) {
    double slope[9];
    const Matrix m = load_matrix(trial), minors = cofactors(m);
    store_unit(slope, minors);
    const double pull = dot(minors.a, m.a) / sqrt(dot(minors.a, minors.a) + dot(minors.b, minors.b) + dot(minors.c, minors.c));
    for (int i = 0; i < 9; i++) trial[i] -= pull * slope[i];
  }
  if (trial[0] * 0 == 0) store_unit(model, load_matrix(trial));
}

// One block of 128 threads takes one model through all the thresholds.
__global__ void __launch_bounds__(128) refine_in_blocks(const double* __restrict__ points, i64 total, int least, const double* __restrict__ factors,
                                 int steps, double unit, double softness, const double* __restrict__ models, double* out) {
  __shared__ double model[9], partial[32][SUMS];
  const bool epipolar = least != 4;
  if (threadIdx.x < 9) model[threadIdx.x] = models[9 * blockIdx.x + threadIdx.x];
  __syncthreads();
  for (int step = 0; step < steps; step++) {
    const Matrix m = load_matrix(model);
    const double relative = 1 / (factors[step] * unit * factors[step] * unit);
    double sums[SUMS] = {};
    for (i64 row = threadIdx.x; row < total; row += 128) {
      const double squared = relative * squared_residual(epipolar ? SAMPSON : TRANSFER, model, points + 4 * row, 4);
      if (!(squared < 1)) continue;
      const double weight = 1 / (1 + softness * squared);
      const Vector p = load_point(points, row, 0), q = load_point(points, row, 2), l = m * p;
      sums[SUMS - 1]++;
      if (epipolar) {
        const Vector k = transposed(m) * q;
        const double scale = 1 / (l.x * l.x + l.y * l.y + k.x * k.x + k.y * k.y), error = dot(q, l), pull = error * scale;
        const double u = k.x * pull, v = k.y * pull, x = q.x - l.x * pull, y = q.y - l.y * pull;
        add_equation(sums, {x * p.x - q.x * u, x * p.y - q.x * v, x}, {y * p.x - q.y * u, y * p.y - q.y * v, y}, {p.x - u, p.y - v, 1}, error, weight * scale);
      } else {
        const Vector a = p * (1 / l.z), landed = l * (1 / l.z);
        add_equation(sums, a, {0, 0, 0}, a * -landed.x, landed.x - q.x, weight);
        add_equation(sums, {0, 0, 0}, a, a * -landed.y, landed.y - q.y, weight);
      }
    }
    for (int warp = 0; warp < 4; warp++) {  // in turn, so that the sums repeat exactly
      if (threadIdx.x / 32 == warp) {
#pragma unroll
        for (int i = 0; i < SUMS; i++) partial[threadIdx.x % 32][i] = sums[i] + (warp ? partial[threadIdx.x % 32][i] : 0);
      }
      __syncthreads();
    }
    if (threadIdx.x < SUMS)
      for (int lane = 1; lane < 32; lane++) partial[0][threadIdx.x] += partial[lane][threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0 && partial[0][SUMS - 1] >= least) take_step(model, epipolar, partial[0]);
    __syncthreads();
  }
  if (threadIdx.x < 9) out[9 * blockIdx.x + threadIdx.x] = model[threadIdx.x];
}
