#include "features/peaks.cuh"
#include "features/scale_space.cuh"

// The fields of `Criteria`, then the fraction of the threshold that a sample needs, and the first layer's sigma.
enum Rule { EDGE_RATIO, MARGIN, NEWTON_STEPS, MAX_LAST_STEP, MIN_SAMPLE, BASE_SIGMA };
using Rules = Values<float, 6>;

struct Parabola { float value, slope, curvature; };
__device__ inline Parabola parabola(float before, float middle, float after, float t) {
  const float slope = 0.5f * (after - before), curvature = after + before - 2 * middle;
  return {middle + (slope + 0.5f * curvature * t) * t, slope + curvature * t, curvature};
}
__device__ inline Parabola parabola(const float* three, float t) { return parabola(three[0], three[1], three[2], t); }

// The op refine_cubes, for one cube whose centre is 1. `top` gets x, y, the layer and the value.
__device__ inline bool refine(const float* cube, const Rules& rules, float* top) {
  const float edge_ratio = rules[EDGE_RATIO];
  float x = 0, y = 0, s = 0, dx, dy, ds;
  for (int step = 0; step < rules[NEWTON_STEPS]; step++) {
    float level[3], slope_x[3], slope_y[3], curvature_x[3], curvature_y[3], twist[3];
#pragma unroll
    for (int i = 0; i < 3; i++) {
      const Parabola a = parabola(cube + 9 * i, x), b = parabola(cube + 9 * i + 3, x), c = parabola(cube + 9 * i + 6, x);
      const Parabola down = parabola(a.value, b.value, c.value, y), across = parabola(a.slope, b.slope, c.slope, y);
      level[i] = down.value, slope_y[i] = down.slope, curvature_y[i] = down.curvature;
      slope_x[i] = across.value, twist[i] = across.slope, curvature_x[i] = parabola(a.curvature, b.curvature, c.curvature, y).value;
    }
    const Parabola f = parabola(level, s), gx = parabola(slope_x, s), gy = parabola(slope_y, s);
    const float xx = parabola(curvature_x, s).value, yy = parabola(curvature_y, s).value, xy = parabola(twist, s).value;
    const float planar = xx * yy - xy * xy;
    if (step == 0 && !((xx + yy) * (xx + yy) * edge_ratio < (edge_ratio + 1) * (edge_ratio + 1) * planar)) return false;
    const float lean_x = (yy * gx.slope - xy * gy.slope) / planar, lean_y = (xx * gy.slope - xy * gx.slope) / planar;
    ds = (lean_x * gx.value + lean_y * gy.value - f.slope) / (f.curvature - lean_x * gx.slope - lean_y * gy.slope);
    dx = (xy * gy.value - yy * gx.value) / planar - lean_x * ds, dy = (xy * gx.value - xx * gy.value) / planar - lean_y * ds;
    x = fminf(fmaxf(x + dx, -1.f), 1.f), y = fminf(fmaxf(y + dy, -1.f), 1.f), s = fminf(fmaxf(s + ds, -1.f), 1.f);
    top[3] = f.value + 0.5f * (gx.value * dx + gy.value * dy + f.slope * ds);
  }
  top[0] = x, top[1] = y, top[2] = s;
  return dx * dx + dy * dy + ds * ds < rules[MAX_LAST_STEP] * rules[MAX_LAST_STEP] && fabsf(x) < 1 && fabsf(y) < 1 && fabsf(s) < 1;
}

// One image's list: a key to sort by, and a row of x, y, scale and value. `count` goes on rising when the list is
// full, so that the host learns how much room it needs.
struct List { int* count; int capacity; i64* keys; double* rows; };

// Lists the sample (x, y) of an inner layer if it is a keypoint. at(i) reads the 27 responses around it.
template <class Read>
__device__ inline void examine(Read at, int x, int y, int layer, const double* octave, int images, float threshold, const Rules& rules, const List& list) {
  const float own = at(13), size = fabsf(own), sign = own < 0 ? -1.f : 1.f;
  bool leads = size > rules[MIN_SAMPLE] * threshold;
#pragma unroll
  for (int i = 0; i < 27; i++) leads = leads && (i < 13 ? size > sign * at(i) : size >= sign * at(i));
  if (!leads) return;
  float cube[27], top[4];
#pragma unroll
  for (int i = 0; i < 27; i++) cube[i] = at(i) / own;
  if (!refine(cube, rules, top) || !(fabsf(top[3] * own) > threshold)) return;
  const int slot = atomicAdd(list.count, 1);
  if (slot >= list.capacity) return;
  const i64 position = (i64)octave[START] / images + ((i64)layer * (int)octave[HEIGHT] + y) * (int)octave[WIDTH] + x;
  list.keys[slot] = strongest_first(fabsf(top[3] * own), (u32)position);
  double* row = list.rows + 4 * (i64)slot;
  row[0] = octave[ORIGIN_X] + octave[STEP] * (x + (double)top[0]), row[1] = octave[ORIGIN_Y] + octave[STEP] * (y + (double)top[1]);
  row[2] = octave[STEP] * rules[BASE_SIGMA] * exp2f((layer + 1 + top[2]) / LAYERS), row[3] = top[3] * own;
}

// The five responses of a pixel, `apart` from each other in `out`.
template <bool LAPLACIAN>
__device__ inline void respond(const float* const (&layers)[6], const Values<float, 5>& variances, int height, int width, int x, int y, float* out, int apart) {
  const i64 at = (i64)y * width + x;
#pragma unroll
  for (int i = 0; i < 5; i++) out[i * apart] = LAPLACIAN ? variances[i] * laplacian(layers[i], height, width, x, y) : layers[i + 1][at] - layers[i][at];
}

// Blocks are 32 x 8. The responses of a tile and its border are taken once, into shared memory. While the third
// layer is in the cache, it is also decimated into the `next` octave.
template <bool LAPLACIAN>
__global__ void collect_extrema(const float* __restrict__ base, const float* __restrict__ inner, const float* __restrict__ outer, float* next,
                                int height, int width, const double* __restrict__ octave, int images, const float* __restrict__ threshold,
                                Values<float, 6> rules, Values<float, 5> variances, int* counts, int capacity, i64* keys, double* rows) {
  __shared__ float responses[5][10][34];
  const Tile tile = find_tile(height, width, 8, 32);
  const i64 size = (i64)images * height * width, origin = tile.image * height * width;
  inner += origin, outer += origin;
  const float* const layers[6] = {base + origin, inner, inner + size, inner + 2 * size, outer, outer + size};
  const int thread = threadIdx.y * 32 + threadIdx.x;
  for (int i = thread; i < 10 * 34; i += 256) {
    const int x = min(max(tile.x + i % 34 - 1, 0), width - 1), y = min(max(tile.y + i / 34 - 1, 0), height - 1);
    respond<LAPLACIAN>(layers, variances, height, width, x, y, &responses[0][0][0] + i, 10 * 34);
  }
  // The last two warps have the least to load.
  if (const int i = thread - 192, x = tile.x + i % 16 * 2, y = tile.y + i / 16 * 2; i >= 0 && x < width && y < height)
    next[(tile.image * ((height + 1) / 2) + y / 2) * ((width + 1) / 2) + x / 2] = decimated(layers[LAYERS], height, width, x, y);
  __syncthreads();

  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y, margin = (int)rules[MARGIN];
  if (x < margin || x >= width - margin || y < margin || y >= height - margin) return;
  const List list = {counts + tile.image, capacity, keys + tile.image * capacity, rows + 4 * tile.image * capacity};
  for (int layer = 0; layer < LAYERS; layer++) {
    auto at = [&](int i) { return responses[layer + i / 9][threadIdx.y + i / 3 % 3][threadIdx.x + i % 3]; };
    examine(at, x, y, layer, octave, images, threshold[tile.image], rules, list);
  }
}

// One block builds and searches all the remaining octaves of an image, whose launches would cost more than their
// work. `scratch` has 8 planes for each image: the base, two outer layers and the responses. `taps` has a row for
// each step: its radius, and then its taps from the centre outward.
template <bool LAPLACIAN>
__global__ void __launch_bounds__(512) search_small_octaves(const float* base, float* pyramid, float* scratch, const float* __restrict__ taps,
    int pitch, const double* __restrict__ octaves, int octave_count, const float* __restrict__ threshold, Values<float, 6> rules,
    Values<float, 5> variances, int* counts, int capacity, i64* keys, double* rows) {
  const i64 image = blockIdx.x;
  const int images = gridDim.x, room = (int)(octaves[HEIGHT] * octaves[WIDTH]), margin = (int)rules[MARGIN];
  const List list = {counts + image, capacity, keys + image * capacity, rows + 4 * image * capacity};
  base += image * room, scratch += image * 8 * room;
  float* responses = scratch + 3 * room;
  for (const double* octave = octaves; octave < octaves + octave_count * OCTAVE_COLUMNS; octave += OCTAVE_COLUMNS) {
    const int height = (int)octave[HEIGHT], width = (int)octave[WIDTH], size = height * width;
    auto each_pixel = [&](auto work) {
      for (int i = threadIdx.x; i < size; i += blockDim.x) work(i, i % width, i / width);
      __syncthreads();
    };
    auto layer = [&](int i) { return i <= LAYERS ? pyramid + (i64)octave[START] + ((i - 1) * images + image) * size : scratch + (i - LAYERS) * room; };
    for (int step = 0; step < (LAPLACIAN ? 4 : 5); step++) {
      const float *half = taps + step * pitch + 1, *source = step ? layer(step) : base;
      const int radius = (int)half[-1];
      auto blur = [&](const float* own, int position, int length, int stride) {
        float sum = half[0] * own[0];
        const float* line = own - position * stride;
        if (position >= radius && position + radius < length)
          for (int k = 1; k <= radius; k++) sum += half[k] * (own[k * stride] + own[-k * stride]);
        else
          for (int k = 1; k <= radius; k++)
            sum += half[k] * (line[border_index(position + k, length, MIRROR) * stride] + line[border_index(position - k, length, MIRROR) * stride]);
        return sum;
      };
      float* target = layer(step + 1);
      each_pixel([&](int i, int, int y) { responses[i] = blur(source + i, y, height, width); });
      each_pixel([&](int i, int x, int) { target[i] = blur(responses + i, x, width, 1); });
    }
    const float* const layers[6] = {base, layer(1), layer(2), layer(3), layer(4), layer(5)};
    each_pixel([&](int i, int x, int y) { respond<LAPLACIAN>(layers, variances, height, width, x, y, responses + i, size); });
    each_pixel([&](int i, int x, int y) {
      if (x % 2 == 0 && y % 2 == 0) scratch[y / 2 * ((width + 1) / 2) + x / 2] = decimated(layers[LAYERS], height, width, x, y);
      if (x < margin || x >= width - margin || y < margin || y >= height - margin) return;
      for (int inner = 0; inner < LAYERS; inner++) {
        auto at = [&](int j) { return responses[(inner + j / 9) * size + i + (j / 3 % 3 - 1) * width + j % 3 - 1]; };
        examine(at, x, y, inner, octave, images, threshold[image], rules, list);
      }
    });
    base = scratch;
  }
}

// A thread for each of the first `count` slots of each image, in their sorted `order`.
__global__ void gather_extrema(const double* __restrict__ rows, int capacity, const int* __restrict__ counts, const i64* __restrict__ order,
                               int listed, int count, i64 total, i64* images, double* xy, float* scales, float* values) {
  const i64 index = thread_index();
  if (index >= total) return;
  const i64 image = index / count, rank = index % count;
  if (rank >= counts[image]) return;
  i64 slot = rank;
  for (int earlier = 0; earlier < image; earlier++) slot += min(counts[earlier], count);
  const double* row = rows + 4 * (image * capacity + order[image * listed + rank]);
  images[slot] = image, xy[2 * slot] = row[0], xy[2 * slot + 1] = row[1], scales[slot] = (float)row[2], values[slot] = (float)row[3];
}
