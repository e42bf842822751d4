#include "common/common.cuh"

// A match's equation has a derivative for each of the 12 entries of the matrix, and then its residual.
constexpr int ENTRIES = 12, TERMS = 13, SUMS = ENTRIES * TERMS, THREADS = 256;

// Each block writes its matches' equations to shared memory, and one thread owns each of their sums.
__global__ void sum_equations(const double* __restrict__ moved, const int* __restrict__ rows, const double* __restrict__ distances,
                              i64 total, const double* __restrict__ targets, const double* __restrict__ normals,
                              const int* __restrict__ owners, Values<double, 3> scales, double radius, double* out) {
  __shared__ double equations[THREADS][TERMS];
  double sum = 0;
  for (i64 first = (i64)blockIdx.x * THREADS; first < total; first += (i64)gridDim.x * THREADS) {
    const i64 match = first + threadIdx.x;
    double* own = equations[threadIdx.x];
    if (match < total && distances[match] < radius) {
      const double *point = moved + 3 * match, *target = targets + 3 * (i64)rows[match], *normal = normals + 4 * (i64)owners[rows[match]];
      double residual = 0;
      for (int axis = 0; axis < 3; axis++) residual += normal[axis] * (target[axis] - point[axis]);
      const double far = distances[match] / scales[0], off = residual / scales[1], rough = normal[3] / scales[2];
      const double root_of_weight = 1 / ((1 + far * far) * (1 + off * off) * (1 + rough * rough));
      for (int i = 0; i < ENTRIES; i++) own[i] = root_of_weight * normal[i / 4] * (i % 4 < 3 ? point[i % 4] : 1);
      own[ENTRIES] = root_of_weight * residual;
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

// Gauss-Jordan on a positive definite [A | B], a thread for each entry. A pivot below `min_pivot` gives NaN.
__device__ inline void eliminate(double* system, int height, int width, double min_pivot) {
  const int row = threadIdx.x / width, column = threadIdx.x % width;
  for (int pivot = 0; pivot < height; pivot++) {
    double value = 0;
    if (row < height) {
      const double corner = system[pivot * width + pivot], scaled = corner > min_pivot ? system[pivot * width + column] / corner : not_a_number();
      value = row == pivot ? scaled : system[threadIdx.x] - system[row * width + pivot] * scaled;
    }
    __syncthreads();
    if (row < height) system[threadIdx.x] = value;
    __syncthreads();
  }
}

// One block finds how far to move along each of `count` generators, and makes a matrix of that by Cayley's transform.
__global__ void solve_step(const double* __restrict__ parts, int blocks, const double* __restrict__ generators, int count, double min_pivot, double* out) {
  __shared__ double sums[SUMS], system[SUMS], cayley[32];
  if (threadIdx.x < SUMS) {
    double sum = 0;
    for (int block = 0; block < blocks; block++) sum += parts[block * SUMS + threadIdx.x];
    sums[threadIdx.x] = sum;
  }
  __syncthreads();
  const int width = count + 1, generator = threadIdx.x / width, other = threadIdx.x % width;
  if (generator < count) {
    double sum = 0;
    for (int i = 0; i < ENTRIES; i++)
      for (int j = 0; j < TERMS; j++)
        sum += generators[16 * generator + i] * sums[i * TERMS + j] * (other == count ? j == ENTRIES : j < ENTRIES ? generators[16 * other + j] : 0);
    system[threadIdx.x] = sum;
  }
  __syncthreads();
  double largest = 0;
  for (int i = 0; i < count; i++) largest = fmax(largest, system[i * width + i]);
  eliminate(system, count, width, min_pivot * largest);
  if (threadIdx.x < 32) {
    const int entry = threadIdx.x / 8 * 4 + threadIdx.x % 4;
    double half = 0;
    for (int i = 0; i < count; i++) half += system[i * width + count] * generators[16 * i + entry] / 2;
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
