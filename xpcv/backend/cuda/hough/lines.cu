#include "hough/line_fitting.cuh"

// A block of 256 takes as many bins of one row, which it reads once, with `around` more on each side.
__global__ void subtract_surroundings(const int* __restrict__ votes, int bins, int around, float* out) {
  extern __shared__ int window[];
  const u32 across = (bins + 255) / 256;
  const i64 row = (i64)(blockIdx.x / across) * bins;
  const int first = blockIdx.x % across * 256;
  for (int i = threadIdx.x; i < 256 + 2 * around; i += 256) window[i] = votes[row + min(max(first + i - around, 0), bins - 1)];
  __syncthreads();
  if (first + threadIdx.x >= bins) return;
  const int* own = window + threadIdx.x + around;
  int others = 0;
  for (int i = 1; i <= around; i++) others += own[-i] + own[i];
  out[row + first + threadIdx.x] = 0.25f * (2 * own[0] + own[-1] + own[1]) - others * (0.5f / around);
}

// A thread compares one line with 32 others, and gives a bit to each of those. `masks` is (B, words, SAMPLES + 1, K):
// for each sample the stronger lines alongside that pass near it, and then all the stronger lines.
__global__ void compare_lines(const double* __restrict__ rho, const double* __restrict__ theta, const double* __restrict__ votes,
                              const double* __restrict__ samples, int count, double min_distance, double min_cosine, u32* masks) {
  __shared__ double others[32][4];
  const u32 words = (count + 31) / 32, across = (count + blockDim.x - 1) / blockDim.x, row = blockIdx.x / across;
  const i64 origin = (i64)(row / words) * count;
  const int first = row % words * 32, line = blockIdx.x % across * blockDim.x + threadIdx.x, size = min(32, count - first);
  if (threadIdx.x < size) {
    const i64 at = origin + first + threadIdx.x;
    double* other = others[threadIdx.x];
    other[0] = cos(theta[at]), other[1] = sin(theta[at]), other[2] = rho[at], other[3] = votes[at];
  }
  __syncthreads();
  if (line >= count) return;
  const double own_cos = cos(theta[origin + line]), own_sin = sin(theta[origin + line]), own_votes = votes[origin + line];
  const double* points = samples + (origin + line) * 2 * SAMPLES;
  u32 near[SAMPLES + 1] = {};
  for (int i = 0; i < size; i++) {
    const double* other = others[i];
    if (other[3] < own_votes || (other[3] == own_votes && first + i >= line)) continue;
    near[SAMPLES] |= 1u << i;
    if (!(fabs(other[0] * own_cos + other[1] * own_sin) > min_cosine)) continue;
#pragma unroll
    for (int s = 0; s < SAMPLES; s++) near[s] |= (u32)(fabs(points[2 * s] * other[0] + points[2 * s + 1] * other[1] - other[2]) < min_distance) << i;
  }
#pragma unroll
  for (int s = 0; s <= SAMPLES; s++) masks[((i64)row * (SAMPLES + 1) + s) * count + line] = near[s];
}

enum Rule { MIN_VOTES, BACKGROUND_MARGIN, NOISE_SIGMAS, MIN_EXCESS, SCATTERED_MARGIN, MIN_FRACTION };  // as in hough._lines.Selection

// A block for each image. Every line asks at once whether the lines that are alive make it a duplicate, until no
// verdict changes: that takes as many rounds as the longest chain of duplicates. Shared memory holds two sets of bits.
__global__ void settle_lines(const double* __restrict__ rho, const double* __restrict__ theta, const double* __restrict__ votes,
                             const double* __restrict__ background, const double* __restrict__ solid, const u32* __restrict__ masks,
                             int count, Values<double, 6> rule, double* out_rho, double* out_theta, int* out_votes, int* counts) {
  extern __shared__ u32 alive[];
  __shared__ int changes;
  __shared__ u64 strongest;
  const int words = (count + 31) / 32, lane = threadIdx.x % 32;
  const i64 origin = (i64)blockIdx.x * count;
  u32* next = alive + words;
  votes += origin, background += origin, solid += origin, masks += origin * words * (SAMPLES + 1);
  auto mask = [&](int word, int which, int line) { return masks[(i64)(word * (SAMPLES + 1) + which) * count + line]; };
  auto is_alive = [&](int line) { return alive[line / 32] >> line % 32 & 1; };
  // Sets the bit of every line, and says whether any differs from before.
  auto decide = [&](auto verdict) {
    if (threadIdx.x == 0) changes = 0;
    for (int line = threadIdx.x; line < 32 * words; line += blockDim.x) {
      const u32 bits = __ballot_sync(ALL_LANES, line < count && verdict(line));
      if (lane == 0) next[line / 32] = bits;
    }
    __syncthreads();
    for (int word = threadIdx.x; word < words; word += blockDim.x)
      if (alive[word] != next[word]) alive[word] = next[word], atomicAdd(&changes, 1);
    __syncthreads();
    const bool changed = changes > 0;
    __syncthreads();
    return changed;
  };
  for (int word = threadIdx.x; word < words; word += blockDim.x) alive[word] = 0;
  if (threadIdx.x == 0) strongest = 0;
  __syncthreads();

  while (decide([&](int line) {
    if (votes[line] < rule[MIN_VOTES]) return false;
    u32 near = 0;
    for (int word = 0; word < words; word++)
      if (const u32 others = alive[word])
#pragma unroll
        for (int s = 0; s < SAMPLES; s++) near |= (u32)((mask(word, s, line) & others) != 0) << s;
    return 2 * __popc(near) <= SAMPLES;
  })) {}
  decide([&](int line) {
    const double noise = sqrt(background[line]);
    return is_alive(line) && votes[line] > rule[BACKGROUND_MARGIN] * background[line] + rule[NOISE_SIGMAS] * noise + rule[MIN_EXCESS];
  });
  auto strength = [&](int line) { return fmax(solid[line], votes[line] - rule[SCATTERED_MARGIN] * background[line]); };
  for (int line = threadIdx.x; line < count; line += blockDim.x)
    if (is_alive(line)) atomicMax(&strongest, (u64)__double_as_longlong(strength(line)));
  __syncthreads();
  decide([&](int line) { return is_alive(line) && strength(line) >= rule[MIN_FRACTION] * __longlong_as_double(strongest); });

  int total = 0;
  for (int word = 0; word < words; word++) total += __popc(alive[word]);
  if (threadIdx.x == 0) counts[blockIdx.x] = total;
  for (int line = threadIdx.x; line < count; line += blockDim.x) {
    if (line >= total) out_rho[origin + line] = out_theta[origin + line] = out_votes[origin + line] = 0;
    if (!is_alive(line)) continue;
    i64 slot = origin;
    for (int word = 0; word < words; word++) slot += __popc(mask(word, SAMPLES, line) & alive[word]);
    out_rho[slot] = rho[origin + line], out_theta[slot] = theta[origin + line], out_votes[slot] = (int)votes[line];
  }
}
