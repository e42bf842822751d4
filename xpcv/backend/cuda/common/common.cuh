// Shared by every kernel. NVRTC has no standard headers.

typedef signed char i8;
typedef short i16;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 ALL_LANES = 0xffffffffu;
constexpr float LARGEST = 3.402823466e38f;
enum Border { MIRROR, SYMMETRIC, NEAREST, WRAP };  // in the order of borders.INDEX_BORDERS

// A short list passed by value, such as taps or a matrix: no upload, and read from the constant bank.
// Index it with constants or unrolled loops, or it is copied to local memory.
template <class T, int N> struct Values {
  T items[N];
  __device__ const T& operator[](int i) const { return items[i]; }
};

__device__ inline i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline float not_a_number() { return __int_as_float(0x7fc00000); }
__device__ inline float infinity() { return __int_as_float(0x7f800000); }

__device__ inline int border_index(int i, int size, int border) {
  if (i >= 0 && i < size) return i;
  if (border == NEAREST || size == 1) return i < 0 ? 0 : size - 1;
  const int period = border == WRAP ? size : border == MIRROR ? 2 * size - 2 : 2 * size;
  i %= period;
  if (i < 0) i += period;
  return i < size ? i : period - i - (border == SYMMETRIC);
}

// Stores a result in an image's type, rounded and clamped.
template <class F> __device__ inline void put(float* out, F value) { *out = (float)value; }
template <class F> __device__ inline void put(double* out, F value) { *out = (double)value; }
template <class F> __device__ inline void put(u8* out, F value) {
  *out = (u8)rintf(fminf(fmaxf((float)value, 0.f), 255.f));
}
template <class F> __device__ inline void put(u16* out, F value) {
  *out = (u16)rintf(fminf(fmaxf((float)value, 0.f), 65535.f));
}

// Every lane of the warp must call these, and every lane gets the result.
template <class T> __device__ inline T warp_sum(T value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}
template <class T> __device__ inline T warp_min(T value) {
  for (int step = 16; step > 0; step /= 2) {
    const T other = __shfl_xor_sync(ALL_LANES, value, step);
    value = other < value ? other : value;
  }
  return value;
}
template <class T> __device__ inline T warp_max(T value) {
  for (int step = 16; step > 0; step /= 2) {
    const T other = __shfl_xor_sync(ALL_LANES, value, step);
    value = other > value ? other : value;
  }
  return value;
}

// A batch's tiles are all numbered along grid x, which alone has room for them.
struct Tile { i64 image; int x, y; };
__device__ inline Tile find_tile(int height, int width, int tile_height, int tile_width) {
  const u32 across = (width + tile_width - 1) / tile_width, down = (height + tile_height - 1) / tile_height;
  const u32 row = blockIdx.x / across;
  return {(i64)(row / down), (int)(blockIdx.x % across) * tile_width, (int)(row % down) * tile_height};
}
