#include "common/common.cuh"

enum Step { FROM_HSV, TO_HSV, FROM_RGB, TO_RGB, FROM_LAB, TO_LAB, FROM_LUV, TO_LUV };
constexpr float KNEE = 6.f / 29;

struct Color { float a, b, c; };

// fminf and fmaxf would drop NaN.
__device__ inline float unit(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }
__device__ inline float ratio(float a, float b) { return b == 0 ? 0 : a / b; }
__device__ inline float linear(float x) { return x > 0.04045f ? powf((x + 0.055f) / 1.055f, 2.4f) : x / 12.92f; }
__device__ inline float encoded(float x) { return x > 0.04045f / 12.92f ? 1.055f * powf(x, 1 / 2.4f) - 0.055f : 12.92f * x; }
__device__ inline float compress(float t) { return t > KNEE * KNEE * KNEE ? cbrtf(t) - 4.f / 29 : t / (3 * KNEE * KNEE); }
__device__ inline float expand(float f) {
  const float root = f + 4.f / 29;
  return root > KNEE ? root * root * root : 3 * KNEE * KNEE * f;
}
__device__ inline Color times(const float* m, float a, float b, float c) {
  return {m[0] * a + m[1] * b + m[2] * c, m[3] * a + m[4] * b + m[5] * c, m[6] * a + m[7] * b + m[8] * c};
}

// `k` holds the route's constants.
__device__ inline Color take_step(int step, const float* __restrict__ k, float a, float b, float c) {
  if (step == FROM_HSV) {
    auto channel = [&](float turn) { return c * (1 - b * unit(2 - fabsf(6 * (turn - floorf(turn)) - 3))); };
    return {channel(a + 1), channel(a + 2.f / 3), channel(a + 1.f / 3)};
  }
  if (step == TO_HSV) {
    const float value = fmaxf(fmaxf(a, b), c) + (a + b + c) * 0, chroma = value - fminf(fminf(a, b), c);
    const float hue = ratio(value == a ? b - c : value == b ? c - a + 2 * chroma : a - b + 4 * chroma, 6 * chroma);
    return {hue - floorf(hue), ratio(chroma, value), value};
  }
  if (step == FROM_RGB) return times(k, linear(a), linear(b), linear(c));
  if (step == TO_RGB) {
    const Color rgb = times(k + 9, a, b, c);
    return {encoded(unit(rgb.a)), encoded(unit(rgb.b)), encoded(unit(rgb.c))};
  }
  if (step == TO_LAB || step == TO_LUV) {
    const float y = compress(b / k[19]), lightness = 116 * y, total = a + 15 * b + 3 * c;
    if (step == TO_LAB) return {lightness, 500 * (compress(a / k[18]) - y), 200 * (y - compress(c / k[20]))};
    return {lightness, 13 * lightness * (ratio(4 * a, total) - k[21]), 13 * lightness * (ratio(9 * b, total) - k[22])};
  }
  const float f = a / 116, y = k[19] * expand(f);
  if (step == FROM_LAB) return {k[18] * expand(f + b / 500), y, k[20] * expand(f - c / 200)};
  const float u = ratio(b, 13 * a) + k[21], v = ratio(c, 13 * a) + k[22];
  return {ratio(y * 9 * u, 4 * v), y, ratio(y * (12 - 3 * u - 20 * v), 4 * v)};
}

// `steps` has four bits for each, the first lowest, as its number plus one.
template <class In>
__global__ void follow_route(const In* __restrict__ source, float* out, i64 total, int channels, int steps, float low, float span,
                             float black, float scale, const float* __restrict__ constants) {
  const i64 index = thread_index();
  if (index >= total) return;
  auto read = [&](int channel) { return (source[index * channels + channel] - low) / span; };
  Color color = {read(0), read(channels > 2), read(2 * (channels > 2))};
  for (; steps; steps >>= 4) color = take_step((steps & 15) - 1, constants, color.a, color.b, color.c);
  float* pixel = out + index * (4 - channels % 2);
  pixel[0] = color.a * scale + black, pixel[1] = color.b * scale + black, pixel[2] = color.c * scale + black;
  if (channels % 2 == 0) pixel[3] = read(channels - 1) * scale + black;
}
