#include "flow/flow.cuh"

__device__ inline float cubic(float t, float a, float b, float c, float d) {
  const float s = 1 - t;
  return -0.5f * t * s * (s * a + t * d) + ((1.5f * t - 2.5f) * t * t + 1) * b + ((1.5f * s - 2.5f) * s * s + 1) * c;
}

__global__ void pull_pixels(const float* __restrict__ padded, const float* __restrict__ flow, float* out, int height, int width) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  const float u = flow[p.at(2)], v = flow[p.at(2) + p.plane], left = p.x + floorf(u), top = p.y + floorf(v);
  float value = not_a_number();
  if (left >= -1 && left < width && top >= -1 && top < height) {
    const float* row = padded + (p.image * (height + 6) + (int)top + 2) * (width + 6) + (int)left + 2;
    float rows[4];
#pragma unroll
    for (int i = 0; i < 4; i++, row += width + 6) rows[i] = cubic(u - floorf(u), row[0], row[1], row[2], row[3]);
    value = cubic(v - floorf(v), rows[0], rows[1], rows[2], rows[3]);
  }
  out[p.at(1)] = value;
}

__device__ inline void add_constraint(float* terms, float weight, float x, float y, float t) {
  terms[0] += weight * x * x, terms[1] += weight * x * y, terms[2] += weight * y * y;
  terms[3] -= weight * x * t, terms[4] -= weight * y * t;
}

// `softness` and `least` come squared.
__global__ void pose_terms(const float* __restrict__ first, const float* __restrict__ warped, const float* __restrict__ flow, float* out,
                           int height, int width, float brightness, float gradient, float softness, float least) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  float terms[5] = {};
  if (p.x > 0 && p.x < width - 1 && p.y > 0 && p.y < height - 1) {
    const float *a = first + p.at(1), *b = warped + p.at(1);
    const auto mean = [&](int step) { return 0.5f * (a[step] + b[step]); };
    const auto change = [&](int step) { return b[step] - a[step]; };
    const float x = 0.5f * (mean(1) - mean(-1)), y = 0.5f * (mean(width) - mean(-width)), t = change(0);
    const float xx = mean(1) + mean(-1) - 2 * mean(0), yy = mean(width) + mean(-width) - 2 * mean(0);
    const float xy = 0.25f * (mean(width + 1) + mean(-width - 1) - mean(width - 1) - mean(1 - width));
    if (fabsf(xx + xy + yy) <= LARGEST) {
      const float scale = 1 / (x * x + y * y + least);
      add_constraint(terms, softness > 0 ? brightness * scale * rsqrtf(scale * t * t + softness) : brightness, x, y, t);
      if (softness > 0) {
        const float xt = 0.5f * (change(1) - change(-1)), yt = 0.5f * (change(width) - change(-width));
        const float across = 1 / (xx * xx + xy * xy + least), down = 1 / (xy * xy + yy * yy + least);
        const float weight = gradient * rsqrtf(across * xt * xt + down * yt * yt + softness);
        add_constraint(terms, weight * across, xx, xy, xt);
        add_constraint(terms, weight * down, xy, yy, yt);
      }
      if (flow) {
        const float u = flow[p.at(2)], v = flow[p.at(2) + p.plane];
        terms[3] += terms[0] * u + terms[1] * v, terms[4] += terms[1] * u + terms[2] * v;
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 5; i++) out[p.at(5) + i * p.plane] = terms[i];
}
