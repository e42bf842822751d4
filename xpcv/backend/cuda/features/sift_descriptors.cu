#include "common/common.cuh"

// One block works on one patch. Sums are gathered, never scattered, so results repeat exactly.
template <int SIDE>
__device__ inline void patch_gradients(const float* __restrict__ pixels, const i64* __restrict__ planes,
                                       const float* __restrict__ frames, float* magnitude, float* turns) {
  __shared__ float patch[(SIDE + 1) * (SIDE + 1)];
  const i64* plane = planes + 3 * (i64)blockIdx.x;
  const float* frame = frames + 4 * (i64)blockIdx.x;
  const int height = plane[1], width = plane[2];
  const float whole_x = floorf(frame[0]), whole_y = floorf(frame[1]);
  for (int i = threadIdx.x; i < (SIDE + 1) * (SIDE + 1); i += blockDim.x) {
    const float u = i % (SIDE + 1) - SIDE / 2, v = i / (SIDE + 1) - SIDE / 2;
    const float x = frame[0] - whole_x + (u * frame[2] - v * frame[3]), y = frame[1] - whole_y + (u * frame[3] + v * frame[2]);
    const float left = floorf(x) + whole_x, top = floorf(y) + whole_y, across = x - floorf(x);
    float value = not_a_number();
    if (left >= 0 && left < width - 1 && top >= 0 && top < height - 1) {
      const float* at = pixels + plane[0] + (i64)top * width + (int)left;
      const float upper = at[0] + across * (at[1] - at[0]), lower = at[width] + across * (at[width + 1] - at[width]);
      value = upper + (y - floorf(y)) * (lower - upper);
    }
    patch[i] = value;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < SIDE * SIDE; i += blockDim.x) {
    const float* at = patch + i + i / SIDE;
    const float falling = at[SIDE + 2] - at[0], rising = at[1] - at[SIDE + 1];
    const float dx = falling + rising, dy = falling - rising, length = 0.5f * sqrtf(dx * dx + dy * dy);
    const bool known = length < infinity();
    magnitude[i] = known ? length : 0.f, turns[i] = known ? atan2f(dy, dx) * 0.159154943f : 0.f;
  }
  __syncthreads();
}

// The part of a direction that falls to the bin at `center`, both in turns.
__device__ inline float share(float turns, float center, int bins) {
  return fmaxf(1 - bins * fabsf(turns - center - rintf(turns - center)), 0.f);
}

// Blocks of 64.
__global__ void histogram_patches(const float* __restrict__ pixels, const i64* __restrict__ planes, const float* __restrict__ frames,
                                  const float* __restrict__ weights, float* out) {
  __shared__ float magnitude[256], turns[256];
  patch_gradients<16>(pixels, planes, frames, magnitude, turns);
  if (threadIdx.x >= 36) return;
  float sum = 0;
  for (int y = 0; y < 16; y++) {
    float row = 0;
    for (int x = 0; x < 16; x++) row += weights[x] * magnitude[16 * y + x] * share(turns[16 * y + x], threadIdx.x / 36.f, 36);
    sum += weights[y] * row;
  }
  out[36 * (i64)blockIdx.x + threadIdx.x] = sum;
}

__device__ inline float length_over_block(float value, float* partial) {
  const float squares = warp_sum(value * value);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = squares;
  __syncthreads();
  return sqrtf(partial[0] + partial[1] + partial[2] + partial[3]);
}

// Blocks of 128, a thread for each element.
__global__ void describe_each_patch(const float* __restrict__ pixels, const i64* __restrict__ planes, const float* __restrict__ frames,
                                    const float* __restrict__ weights, float clip, float* out, float* lengths) {
  __shared__ float magnitude[400], turns[400], partial[8];
  patch_gradients<20>(pixels, planes, frames, magnitude, turns);
  const int row = threadIdx.x / 32, column = threadIdx.x / 8 % 4;
  const float center = threadIdx.x % 8 * -0.125f;
  float sum = 0;
  for (int y = 4 * row; y < 4 * row + 8; y++) {
    float across = 0;
    for (int x = 4 * column; x < 4 * column + 8; x++)
      across += weights[20 * column + x] * magnitude[20 * y + x] * share(turns[20 * y + x], center, 8);
    sum += weights[20 * row + y] * across;
  }
  const float length = length_over_block(sum, partial), clipped = length > 0 ? fminf(sum / length, clip) : sum;
  const float remaining = length_over_block(clipped, partial + 4);
  out[128 * (i64)blockIdx.x + threadIdx.x] = remaining > 0 ? clipped / remaining : clipped;
  if (threadIdx.x == 0) lengths[blockIdx.x] = length;
}
