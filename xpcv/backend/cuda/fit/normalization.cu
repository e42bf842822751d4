#include "common/common.cuh"

constexpr int THREADS = 384, SAMPLE = 64, MAX_WIDTH = 6;  // a thread for each sampled value

// Every block sorts the same small sample by ranking, and then scales its part of the rows.
// The farthest point sets the unit only if the sample has no spread; then every block finds it for itself.
// `columns` is (2, width). Data that are not finite make its units NaN, or their block's entry of `marks`.
__global__ void __launch_bounds__(THREADS) normalize_rows(const double* __restrict__ first, const double* __restrict__ second, i64 total, int size,
                                                          bool shared_unit, i64 stride, double tail, double extent, double* out, double* columns, double* marks) {
  __shared__ double sample[MAX_WIDTH][SAMPLE], ordered[MAX_WIDTH][SAMPLE];
  __shared__ u64 farthest[2];
  __shared__ int not_finite;
  const int sides = second ? 2 : 1, width = sides * size, taken = (total + stride - 1) / stride, skipped = tail * taken;
  const auto at = [&](i64 row, int column) { return column < size ? first[row * size + column] : second[row * size + column - size]; };
  const int own = threadIdx.x / SAMPLE, index = threadIdx.x % SAMPLE;
  const bool sampled = own < width && index < taken;
  if (sampled) sample[own][index] = fmin(at(index * stride, own), (double)infinity());  // without NaN, which has no rank
  if (threadIdx.x < 2) farthest[threadIdx.x] = 0;
  if (threadIdx.x == 0) not_finite = 0;
  __syncthreads();
  if (sampled) {
    int rank = 0;
    for (int i = 0; i < taken; i++) rank += sample[own][i] < sample[own][index] || (sample[own][i] == sample[own][index] && i < index);
    ordered[own][rank] = sample[own][index];
  }
  __syncthreads();

  // The block's size is a multiple of every width, so a thread keeps to one column, and reads are coalesced.
  const int column = threadIdx.x % width, side = column / size, rows = THREADS / width;
  const double center = ordered[column][taken / 2];
  double near = 0, far = 0;
  for (int i = 0; i < width; i++) {
    const double spread = (ordered[i][taken - 1 - skipped] - ordered[i][skipped]) / (1 - 2 * tail);
    if (i / size == side) near = fmax(near, spread);
    else far = fmax(far, spread);
  }
  if (near == 0) {
    double offset = 0;
    for (i64 row = threadIdx.x / width; row < total; row += rows) offset = fmax(offset, fabs(at(row, column) - center));
    atomicMax(farthest + side, (u64)__double_as_longlong(offset));
  }
  __syncthreads();
  const auto settled = [&](double spread, int which) { return spread > 0 ? spread : farthest[which] ? __longlong_as_double(farthest[which]) : extent; };
  const double unit = fmax(settled(near, side), shared_unit && second ? settled(far, 1 - side) : 0) / extent;

  bool finite = true;
  for (i64 row = (i64)blockIdx.x * rows + threadIdx.x / width; row < total; row += (i64)gridDim.x * rows) {
    const double offset = at(row, column) - center;
    out[row * width + column] = offset / unit, finite &= offset * 0 == 0;
  }
  if (!finite) atomicOr(&not_finite, 1);
  __syncthreads();
  const double mark = not_finite ? not_a_number() : 0;
  if (marks && threadIdx.x == 0) marks[blockIdx.x] = mark;
  if (blockIdx.x == 0 && threadIdx.x < width) columns[column] = center, columns[width + column] = unit + mark;
}
