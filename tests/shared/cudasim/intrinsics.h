// What NVRTC has built in, for g++. The simulator and hostcupy share it, and each adds its own barriers,
// atomics and shared memory.
#include <math.h>
#include <stddef.h>
#include <type_traits>
#include <utility>

#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define SIM_HOST __attribute__((no_sanitize("thread")))

#define SIM_VECTORS(T, name)                                                                           \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; using scalar = T; };                                 \
  struct name##3 { T x, y, z; using scalar = T; };                                                     \
  struct alignas(16 < 4 * sizeof(T) ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; using scalar = T; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                           \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                                   \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SIM_VECTORS(float, float) SIM_VECTORS(double, double) SIM_VECTORS(int, int) SIM_VECTORS(unsigned, uint)
SIM_VECTORS(unsigned char, uchar) SIM_VECTORS(unsigned short, ushort)

extern const uint3 threadIdx, blockIdx, blockDim, gridDim;  // constant as seen by any one fiber
constexpr int warpSize = 32;

namespace sim {
// Implemented by the scheduler.
int lane();
unsigned long long shuffle(unsigned mask, unsigned long long bits, int source_lane);
unsigned ballot(unsigned mask, bool vote);

template <class T> T shuffle_as(unsigned mask, T v, int source_lane) {
  union { unsigned long long bits; T value; } u{0};
  u.value = v;
  u.bits = shuffle(mask, u.bits, source_lane);
  return u.value;
}
// As cuLaunchKernel does: one pointer per argument, read at the parameter's size.
template <class... A, size_t... I> SIM_HOST void unpack(void (*k)(A...), void** a, std::index_sequence<I...>) { k(*(A*)a[I]...); }
template <class... A> SIM_HOST void call(void (*k)(A...), void** a) { unpack(k, a, std::index_sequence_for<A...>{}); }
}  // namespace sim

inline void __threadfence() {}
inline unsigned __ballot_sync(unsigned m, int p) { return sim::ballot(m, p); }
inline int __any_sync(unsigned m, int p) { return sim::ballot(m, p) != 0; }
inline int __all_sync(unsigned m, int p) { return sim::ballot(m, !p) == 0; }
template <class T> T __shfl_sync(unsigned m, T v, int src, int w = 32) { return sim::shuffle_as(m, v, sim::lane() / w * w + (src & (w - 1))); }
template <class T> T __shfl_up_sync(unsigned m, T v, int d, int w = 32) { int l = sim::lane(); return sim::shuffle_as(m, v, l % w >= d ? l - d : l); }
template <class T> T __shfl_down_sync(unsigned m, T v, int d, int w = 32) { int l = sim::lane(); return sim::shuffle_as(m, v, l % w + d < w ? l + d : l); }
template <class T> T __shfl_xor_sync(unsigned m, T v, int x, int w = 32) { int l = sim::lane(); return sim::shuffle_as(m, v, (l ^ x) / w <= l / w ? l ^ x : l); }

// From sm_80. Kernels call them with every lane.
#define SIM_REDUCE(name, next) template <class T> T name(unsigned m, T v) { \
  for (int step = 16; step; step /= 2) { const T other = __shfl_xor_sync(m, v, step); v = next; } return v; }
SIM_REDUCE(__reduce_add_sync, v + other) SIM_REDUCE(__reduce_or_sync, v | other)
SIM_REDUCE(__reduce_min_sync, other < v ? other : v) SIM_REDUCE(__reduce_max_sync, other > v ? other : v)

// Like fmin and fmax, these pass over a NaN.
#define SIM_PICK(name, beats) \
  template <class A, class B, class = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>>> \
  auto name(A a, B b) { decltype(a + b) x = a, y = b; return y beats x || x != x ? y : x; }
SIM_PICK(min, <) SIM_PICK(max, >)

template <class T> T __ldg(const T* p) { return *p; }
inline int __popc(unsigned v) { return __builtin_popcount(v); }
inline int __popcll(unsigned long long v) { return __builtin_popcountll(v); }
inline int __ffs(int v) { return __builtin_ffs(v); }
inline int __clz(int v) { return v ? __builtin_clz(v) : 32; }
inline int __clzll(long long v) { return v ? __builtin_clzll(v) : 64; }
inline float rsqrtf(float v) { return 1 / sqrtf(v); }
inline double rsqrt(double v) { return 1 / sqrt(v); }
#define SIM_BITS(name, From, To) inline To name(From v) { return __builtin_bit_cast(To, v); }
SIM_BITS(__int_as_float, int, float) SIM_BITS(__float_as_int, float, int)
SIM_BITS(__uint_as_float, unsigned, float) SIM_BITS(__float_as_uint, float, unsigned)
SIM_BITS(__longlong_as_double, long long, double) SIM_BITS(__double_as_longlong, double, long long)
template <class T> T __ldcg(const T* p) { return *p; }
inline int __ffsll(long long v) { return __builtin_ffsll(v); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline float __fdividef(float a, float b) { return a / b; }
inline unsigned __byte_perm(unsigned a, unsigned b, unsigned picks) {
  unsigned out = 0;
  for (int i = 0; i < 4; i++) out |= unsigned(((unsigned long long)b << 32 | a) >> 8 * (picks >> 4 * i & 7) & 255) << 8 * i;
  return out;
}

// These round each step, and are never fused into a multiply-add.
#define SIM_ROUNDED(name, T, sign) inline T name(T a, T b) { T result = a sign b; asm("" : "+x"(result)); return result; }
SIM_ROUNDED(__fmul_rn, float, *) SIM_ROUNDED(__fadd_rn, float, +) SIM_ROUNDED(__dmul_rn, double, *) SIM_ROUNDED(__dadd_rn, double, +)

// Unsigned bytes or half words, side by side in a word.
#define SIM_PACKED(name, bits, result) inline unsigned name(unsigned x, unsigned y) { \
  const unsigned top = (1u << bits) - 1; unsigned out = 0; \
  for (int i = 0; i < 32; i += bits) { const unsigned a = x >> i & top, b = y >> i & top; out |= ((result) & top) << i; } return out; }
SIM_PACKED(__vminu2, 16, a < b ? a : b) SIM_PACKED(__vmaxu2, 16, a > b ? a : b)
SIM_PACKED(__vminu4, 8, a < b ? a : b) SIM_PACKED(__vmaxu4, 8, a > b ? a : b)
