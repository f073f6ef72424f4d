// Runs search.cu on a CPU: blocks one after another, one thread for each CUDA thread.
// This checks its logic, not a GPU's memory ordering.
#include <atomic>
#include <barrier>
#include <cmath>
#include <thread>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static

struct float4 { float x, y, z, w; };
static thread_local struct { unsigned x; } threadIdx, blockIdx;
static std::barrier<> barrier(THREADS);
static std::atomic<int> votes;

static void __syncthreads() { barrier.arrive_and_wait(); }

static bool __syncthreads_or(bool vote) {
    votes += vote;
    __syncthreads();
    bool any = votes;
    __syncthreads();
    votes -= vote;
    return any;
}

template <class T> T atomicAdd(T* to, T value) { return std::atomic_ref(*to).fetch_add(value); }

#include "search.cu"

// As in a real launch, `arguments` holds the address of each argument.
template <class... T>
void launch(void (*kernel)(T...), unsigned blocks, void** arguments) {
    auto call = [&]<size_t... I>(std::index_sequence<I...>) { kernel(*(T*)arguments[I]...); };
    std::vector<std::jthread> threads;
    for (unsigned thread = 0; thread < THREADS; ++thread)
        threads.emplace_back([=] {
            threadIdx.x = thread;
            for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
                call(std::index_sequence_for<T...>());
                __syncthreads();
            }
        });
}

#define EXPORT(kernel) \
    extern "C" void launch_##kernel(unsigned blocks, void** all) { launch(kernel, blocks, all); }
EXPORT(listed_distances)
EXPORT(scan_staged)
EXPORT(scan_unstaged)
