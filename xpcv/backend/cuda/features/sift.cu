#include "features/compaction.cuh"
#include "features/scale_space.cuh"

__global__ void frame_patches(const double* __restrict__ xy, const i64* __restrict__ image, const float* __restrict__ scale,
                              const float* __restrict__ angle, i64 total, const double* __restrict__ octaves, int octave_count, int images,
                              double base_sigma, float step, i64* planes, float* frames) {
  const i64 i = thread_index();
  if (i >= total) return;
  const int level = (int)fmin(fmax(rint(LAYERS * log2(scale[i] / (base_sigma * octaves[STEP]))) - 1, 0.0), LAYERS * octave_count - 1.0);
  const double* octave = octaves + level / LAYERS * OCTAVE_COLUMNS;
  const i64 height = (i64)octave[HEIGHT], width = (i64)octave[WIDTH];
  planes[3 * i] = (i64)octave[START] + (level % LAYERS * images + image[i]) * height * width, planes[3 * i + 1] = height, planes[3 * i + 2] = width;
  const float rotation = angle ? angle[i] : 0.f, length = step * scale[i] / (float)octave[STEP];
  frames[4 * i] = (float)((xy[2 * i] - octave[ORIGIN_X]) / octave[STEP]), frames[4 * i + 1] = (float)((xy[2 * i + 1] - octave[ORIGIN_Y]) / octave[STEP]);
  frames[4 * i + 2] = cosf(rotation) * length, frames[4 * i + 3] = sinf(rotation) * length;
}

// A thread for each histogram. It writes the angles of the leading peaks, of which there are at most 18.
__global__ void find_directions(const float* __restrict__ histograms, i64 total, Values<float, 3> smoothing, float min_fraction, int* numbers,
                                float* angles) {
  const i64 row = thread_index();
  if (row >= total) return;
  auto raw = [&](int bin) { return histograms[36 * row + (bin + 36) % 36]; };
  float smooth[36], highest = 0;
#pragma unroll
  for (int i = 0; i < 36; i++) {
    smooth[i] = smoothing[0] * raw(i) + smoothing[1] * (raw(i - 1) + raw(i + 1)) + smoothing[2] * (raw(i - 2) + raw(i + 2));
    highest = fmaxf(highest, smooth[i]);
  }
  int number = 0;
#pragma unroll
  for (int i = 0; i < 36; i++) {
    const float before = smooth[(i + 35) % 36], top = smooth[i], after = smooth[(i + 1) % 36];
    if (!(top > before && top >= after && top >= min_fraction * highest)) continue;
    const float curvature = 2 * top - before - after, turns = (i + 0.5f * (after - before) / (curvature > 0 ? curvature : 1.f)) / 36;
    angles[18 * row + number++] = 6.283185307f * (turns > 0.5f ? turns - 1 : turns);
  }
  numbers[row] = number;
}

// One block finds where each detection's keypoints begin, and how many each image has.
__global__ void place_directions(const int* __restrict__ numbers, const i64* __restrict__ image, int total, int images, int* starts, int* counts) {
  for (int i = threadIdx.x; i < images; i += blockDim.x) counts[i] = 0;
  int placed = 0;
  for (int first = 0; first < total; first += blockDim.x) {
    const int row = first + threadIdx.x, number = row < total ? numbers[row] : 0, start = exclusive_scan(number, placed);
    if (row >= total) continue;
    starts[row] = start;
    if (row == 0 || image[row - 1] != image[row]) atomicSub(counts + image[row], start);
    if (row == total - 1 || image[row + 1] != image[row]) atomicAdd(counts + image[row], start + number);
  }
}

__global__ void copy_directions(const int* __restrict__ numbers, const int* __restrict__ starts, i64 total, const i64* __restrict__ image,
                                const double* __restrict__ xy, const float* __restrict__ scale, const float* __restrict__ value,
                                const float* __restrict__ angles, i64* out_image, double* out_xy, float* out_scale, float* out_value,
                                float* out_angle) {
  const i64 row = thread_index();
  if (row >= total) return;
  for (int i = 0; i < numbers[row]; i++) {
    const i64 slot = starts[row] + i;
    out_image[slot] = image[row], out_xy[2 * slot] = xy[2 * row], out_xy[2 * slot + 1] = xy[2 * row + 1];
    out_scale[slot] = scale[row], out_value[slot] = fabsf(value[row]), out_angle[slot] = angles[18 * row + i];
  }
}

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
__device__ inline float bin_weight(float turns, float center, int bins) {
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
    for (int x = 0; x < 16; x++) row += weights[x] * magnitude[16 * y + x] * bin_weight(turns[16 * y + x], threadIdx.x / 36.f, 36);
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
      across += weights[20 * column + x] * magnitude[20 * y + x] * bin_weight(turns[20 * y + x], center, 8);
    sum += weights[20 * row + y] * across;
  }
  const float length = length_over_block(sum, partial), clipped = length > 0 ? fminf(sum / length, clip) : sum;
  const float remaining = length_over_block(clipped, partial + 4);
  out[128 * (i64)blockIdx.x + threadIdx.x] = remaining > 0 ? clipped / remaining : clipped;
  if (threadIdx.x == 0) lengths[blockIdx.x] = length;
}
