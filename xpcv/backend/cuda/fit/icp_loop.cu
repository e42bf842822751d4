#include "common/common.cuh"

// A match's equation has a slope for each of the 12 entries of the matrix, and then its miss.
constexpr int SLOPES = 12, TERMS = 13, SUMS = SLOPES * TERMS, THREADS = 256;

// Each block writes its matches' equations to shared memory, and one thread owns each of their sums.
__global__ void sum_equations(const double* __restrict__ moved, const int* __restrict__ rows, const double* __restrict__ distances,
                              i64 total, const double* __restrict__ targets, const double* __restrict__ normals,
                              const int* __restrict__ owners, double scale, double reach, double* out) {
  __shared__ double equations[THREADS][TERMS];
  double sum = 0;
  for (i64 first = (i64)blockIdx.x * THREADS; first < total; first += (i64)gridDim.x * THREADS) {
    const i64 match = first + threadIdx.x;
    double* own = equations[threadIdx.x];
    if (match < total && distances[match] < reach) {
      const double *point = moved + 3 * match, *target = targets + 3 * (i64)rows[match], *normal = normals + 4 * (i64)owners[rows[match]];
      double miss = 0;
      for (int axis = 0; axis < 3; axis++) miss += normal[axis] * (target[axis] - point[axis]);
      const double far = distances[match] / scale, off = 2 * miss / scale, rough = 10 * normal[3];
      const double root_of_weight = 1 / ((1 + far * far) * (1 + off * off) * (1 + rough * rough));
      for (int i = 0; i < SLOPES; i++) own[i] = root_of_weight * normal[i / 4] * (i % 4 < 3 ? point[i % 4] : 1);
      own[SLOPES] = root_of_weight * miss;
    } else {
      for (int i = 0; i < TERMS; i++) own[i] = 0;
    }
    __syncthreads();
    if (threadIdx.x < SUMS)
      for (int row = 0; row < THREADS; row++) sum += equations[row][threadIdx.x / TERMS] * equations[row][threadIdx.x % TERMS];
    __syncthreads();
  }
  if (threadIdx.x < SUMS) out[blockIdx.x * SUMS + threadIdx.x] = sum;
}

// Gauss-Jordan on a positive definite [A | B], a thread for each entry. A pivot below `least` gives NaN.
__device__ inline void eliminate(double* system, int height, int width, double least) {
  const int row = threadIdx.x / width, column = threadIdx.x % width;
  for (int pivot = 0; pivot < height; pivot++) {
    double value = 0;
    if (row < height) {
      const double corner = system[pivot * width + pivot], scaled = corner > least ? system[pivot * width + column] / corner : not_a_number();
      value = row == pivot ? scaled : system[threadIdx.x] - system[row * width + pivot] * scaled;
    }
    __syncthreads();
    if (row < height) system[threadIdx.x] = value;
    __syncthreads();
  }
}

// One block finds how far to move in each of `count` ways, and makes a matrix of that by Cayley's transform.
__global__ void solve_step(const double* __restrict__ parts, int blocks, const double* __restrict__ ways, int count, double* out) {
  __shared__ double sums[SUMS], system[SUMS], cayley[32];
  if (threadIdx.x < SUMS) {
    double sum = 0;
    for (int block = 0; block < blocks; block++) sum += parts[block * SUMS + threadIdx.x];
    sums[threadIdx.x] = sum;
  }
  __syncthreads();
  const int width = count + 1, way = threadIdx.x / width, other = threadIdx.x % width;
  if (way < count) {
    double sum = 0;
    for (int i = 0; i < SLOPES; i++)
      for (int j = 0; j < TERMS; j++)
        sum += ways[16 * way + i] * sums[i * TERMS + j] * (other == count ? j == SLOPES : j < SLOPES ? ways[16 * other + j] : 0);
    system[threadIdx.x] = sum;
  }
  __syncthreads();
  double largest = 0;
  for (int i = 0; i < count; i++) largest = fmax(largest, system[i * width + i]);
  eliminate(system, count, width, 1e-10 * largest);
  if (threadIdx.x < 32) {
    const int entry = threadIdx.x / 8 * 4 + threadIdx.x % 4;
    double half = 0;
    for (int i = 0; i < count; i++) half += system[i * width + count] * ways[16 * i + entry] / 2;
    cayley[threadIdx.x] = (entry % 5 == 0) + (threadIdx.x % 8 < 4 ? -half : half);
  }
  __syncthreads();
  eliminate(cayley, 4, 8, -infinity());
  if (threadIdx.x < 16) out[threadIdx.x] = cayley[threadIdx.x / 4 * 8 + 4 + threadIdx.x % 4];
}

// One warp.
__global__ void probe_motion(const double* __restrict__ moved, i64 total, const double* __restrict__ step,
                             const double* __restrict__ before, int probes, double* motion, double* products) {
  double squared = 0, along = 0, earlier = 0;
  for (int entry = threadIdx.x; entry < 3 * probes; entry += 32) {
    const int axis = entry % 3;
    const double *point = moved + 3 * (entry / 3 * total / probes), *row = step + 4 * axis;
    const double now = motion[entry] = row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3] - point[axis];
    squared += now * now, along += now * before[entry], earlier += before[entry] * before[entry];
  }
  squared = warp_sum(squared), along = warp_sum(along), earlier = warp_sum(earlier);
  if (threadIdx.x == 0) products[0] = squared / probes, products[1] = along / probes, products[2] = earlier / probes;
}
