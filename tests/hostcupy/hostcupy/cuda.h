// What hostcupy adds to the simulator's intrinsics.h, which compiler.py puts ahead of this.
#include <assert.h>
#include <limits>
#include <string.h>

#define __CUDA_ARCH__ 800  // the simulator leaves this out, and so takes the paths for older GPUs
#define __global__
#define __shared__ static __align__(16)  // blocks run one at a time

namespace sim {
// Defined in driver.cpp, which also has a twin of Kernel.
extern char dynamic_shared[];
void block_barrier();
struct Kernel { void (*entry)(void**); const char* name; bool is_loop; unsigned shared_limit = 48 * 1024; };
}  // namespace sim

inline void __syncthreads() { sim::block_barrier(); }
inline void __syncwarp(unsigned m = ~0u) { sim::shuffle(m, 0, 0); }

// Only the overloads that CUDA has. CuPy's headers add others, and those are the ones that run.
#define SIM_ATOMIC(T, name, next) inline T name(T* p, T v) { T old = *p; *p = next; return old; }
#define SIM_ORDERED(T) SIM_ATOMIC(T, atomicMin, v < old ? v : old) SIM_ATOMIC(T, atomicMax, v > old ? v : old) \
  SIM_ATOMIC(T, atomicAnd, old & v) SIM_ATOMIC(T, atomicOr, old | v) SIM_ATOMIC(T, atomicXor, old ^ v)
#define SIM_INTEGER(T) SIM_ORDERED(T) SIM_ATOMIC(T, atomicAdd, old + v) SIM_ATOMIC(T, atomicExch, v) \
  inline T atomicCAS(T* p, T expect, T v) { T old = *p; if (old == expect) *p = v; return old; }
SIM_INTEGER(int) SIM_INTEGER(unsigned) SIM_INTEGER(unsigned long long) SIM_ORDERED(long long)
SIM_ATOMIC(int, atomicSub, old - v) SIM_ATOMIC(unsigned, atomicSub, old - v)
SIM_ATOMIC(float, atomicAdd, old + v) SIM_ATOMIC(double, atomicAdd, old + v) SIM_ATOMIC(float, atomicExch, v)

// Enough for the half type that CuPy defines when it finds no cuda_fp16.h.
inline unsigned short __float2half_rn(float v) { return __builtin_bit_cast(unsigned short, (_Float16)v); }
inline float __half2float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline float __ushort_as_half(unsigned short bits) { return __half2float(bits); }
template <class H> unsigned short __half_as_ushort(const H& h) { return *(const unsigned short*)&h; }
