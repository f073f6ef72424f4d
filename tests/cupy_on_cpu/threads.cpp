// Runs a grid of CUDA threads on one CPU thread, a block at a time. In a kernel with barriers each
// thread is a fiber: it has its own stack, and runs until it has to wait for the others.
#include <threads_on_cpu.h>

#include <algorithm>

dim3 threadIdx, blockIdx, blockDim, gridDim;

// Saves the registers that a callee must keep, and resumes another stack. swapcontext would do,
// but makes a system call each time.
extern "C" void switch_stack(void** save_to, void* resume);
asm(R"(
  .pushsection .text
  switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
  .popsection
)");

namespace emulator {

int thread, votes;
unsigned long long lanes[MAX_THREADS];

namespace {

constexpr int SAVED_REGISTERS = 6;
constexpr int STACK_WORDS = 8192 + 8;  // not a power of two, or all tops would share a cache set

alignas(64) void* stacks[MAX_THREADS][STACK_WORDS];
void* stack_pointers[MAX_THREADS];
void* scheduler;
State states[MAX_THREADS];
dim3 indices[MAX_THREADS];

void (*kernel)(void**);
void** arguments;

void select(int next) {
  thread = next;
  threadIdx = indices[next];
}

void fiber() {
  kernel(arguments);
  wait(State::finished);
}

// Lays out a stack as if switch_stack had left it, to return into fiber() with the ABI's alignment.
void prepare_fiber(int index) {
  void** return_address = stacks[index] + STACK_WORDS - 2;
  *return_address = reinterpret_cast<void*>(fiber);
  stack_pointers[index] = return_address - SAVED_REGISTERS;
  states[index] = State::ready;
}

// Moves on the threads in [first, last) that are in `state`, and says whether there were any.
bool release(int first, int last, State state) {
  bool any = false;
  for (int index = first; index < last; ++index) {
    if (states[index] != state) continue;
    any = true;
    select(index);
    switch_stack(&scheduler, stack_pointers[index]);
  }
  return any;
}

void run_block_as_fibers(int threads) {
  for (int index = 0; index < threads; ++index) prepare_fiber(index);
  State waiting = State::ready;
  for (bool any = true; any; waiting = State::at_block_barrier) {
    any = false;
    for (int first = 0; first < threads; first += WARP) {
      int last = std::min(first + WARP, threads);
      any |= release(first, last, waiting);
      while (release(first, last, State::at_warp_barrier)) continue;
    }
  }
}

void run_block_in_turn(int threads) {
  for (int index = 0; index < threads; ++index) {
    select(index);
    kernel(arguments);
  }
}

}  // namespace

void wait(State state) {
  states[thread] = state;
  switch_stack(&stack_pointers[thread], scheduler);
}

extern "C" void run_grid(void (*entry)(void**), void** entry_arguments, bool has_barriers,
                         unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z) {
  kernel = entry;
  arguments = entry_arguments;
  gridDim = {grid_x, grid_y, grid_z};
  blockDim = {block_x, block_y, block_z};

  int threads = 0;
  for (unsigned z = 0; z < block_z; ++z)
    for (unsigned y = 0; y < block_y; ++y)
      for (unsigned x = 0; x < block_x; ++x) indices[threads++] = {x, y, z};

  for (unsigned z = 0; z < grid_z; ++z)
    for (unsigned y = 0; y < grid_y; ++y)
      for (unsigned x = 0; x < grid_x; ++x) {
        blockIdx = {x, y, z};
        has_barriers ? run_block_as_fibers(threads) : run_block_in_turn(threads);
      }
}

}  // namespace emulator
