#include "common/common.cuh"

// One thread for each voxel looks ever further both ways, until no nearer one can come. Reads are coalesced.
__global__ void extend_voxels(const float* __restrict__ distances, i64 count, int length, i64 width, float scale, float step, float* out) {
  const i64 voxel = thread_index();
  if (voxel >= count) return;
  const int row = voxel / width % length;
  const float* own = distances + voxel;
  float best = scale * own[0] * (scale * own[0]);
  for (int apart = 1; apart < max(row + 1, length - row); apart++) {
    const float cost = apart * step * apart * step;
    if (best <= cost) break;
    const float nearer = scale * fminf(own[-min(apart, row) * width], own[min(apart, length - 1 - row) * width]);
    best = fminf(best, nearer * nearer + cost);
  }
  out[voxel] = sqrtf(best);
}
