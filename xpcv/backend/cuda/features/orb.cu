#include "common/common.cuh"

constexpr int WARPS = 4, RADIUS = 15, SIDE = 2 * RADIUS + 1;

// A warp for each keypoint, and a lane for each column of its patch.
__global__ void __launch_bounds__(32 * WARPS) compare_by_warps(const float* __restrict__ level, int width, const int* __restrict__ pixels, int total,
                                                               const float* __restrict__ ends, int count, float* angles, u8* packed) {
  __shared__ float patches[WARPS][32 * SIDE];
  const int point = thread_index() / 32, lane = threadIdx.x % 32, x = lane - RADIUS;
  if (point >= total) return;
  float* middle = patches[threadIdx.x / 32] + 32 * RADIUS + RADIUS;
  float first = 0, second = 0, once = 0, twice = 0;
  for (int y = -RADIUS - 2; y <= RADIUS + 2; y++) {
    const float *at = level + pixels[point] + (i64)y * width + x, third = at[-2] + at[2] + 2 * (at[-1] + at[1]) + 3 * at[0], summed = first + second + third;
    if (y - 2 >= -RADIUS) middle[32 * (y - 2) + x] = once + twice + summed;
    first = second, second = third, once = twice, twice = summed;
  }
  __syncwarp();
  float across = 0, down = 0, sum = 0;
  for (int y = 1 - RADIUS; y < RADIUS; y += 2)
    if (x % 2 == 0 && x * x + y * y <= RADIUS * RADIUS) {
      const float value = middle[32 * y + x] - middle[0];
      across += x * value, down += y * value;
    }
  across = warp_sum(across), down = warp_sum(down);
  const float angle = atan2f(down, across), turn = angle == angle ? angle : 0, c = cosf(turn), s = sinf(turn);
  const auto sample = [&](int k) {
    const float u = ends[k], v = ends[2 * count + k];
    return middle[32 * (int)rintf(s * u + c * v) + (int)rintf(c * u - s * v)];
  };
  for (int byte = lane; byte < count / 8; byte += 32) {
    int code = 0;
    for (int bit = 0; bit < 8; bit++) {
      const float a = sample(8 * byte + bit), b = sample(count + 8 * byte + bit);
      code |= (a < b) << bit, sum += a + b;
    }
    packed[(i64)point * (count / 8) + byte] = code;
  }
  sum = warp_sum(sum);
  if (lane == 0) angles[point] = fabsf(sum) <= LARGEST ? angle : not_a_number();
}
