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
  .hidden switch_stack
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
unsigned warp_round;
unsigned long long lanes[2][MAX_THREADS];

namespace {

constexpr int SAVED_REGISTERS = 6;
constexpr int STACK_WORDS = 8192 + 8;  // not a power of two, or all tops would share a cache set

alignas(64) void* stacks[MAX_THREADS][STACK_WORDS];
void* stack_pointers[MAX_THREADS];
void* launcher;
int threads;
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

constexpr int NONE = -1;

int first_ready(int first, int last) {
  for (int index = first; index < last; ++index)
    if (states[index] == State::ready) return index;
  return NONE;
}

// Lets the threads in [first, last) pass a barrier, and returns the first that was waiting there.
int release(int first, int last, State barrier) {
  std::replace(states + first, states + last, barrier, State::ready);
  return first_ready(first, last);
}

// A warp runs until all of it has ended or reached the block's barrier. Then the next one does.
int next_thread() {
  int warp_start = thread / WARP * WARP, warp_end = std::min(warp_start + WARP, threads);
  int next = first_ready(thread + 1, warp_end);
  if (next != NONE) return next;
  ++warp_round;
  next = release(warp_start, warp_end, State::at_warp_barrier);
  if (next == NONE) next = first_ready(warp_end, threads);
  if (next == NONE) next = release(0, threads, State::at_block_barrier);
  return next;
}

void run_block_as_fibers() {
  for (int index = 0; index < threads; ++index) prepare_fiber(index);
  select(0);
  switch_stack(&launcher, stack_pointers[0]);
}

void run_block_in_turn() {
  for (int index = 0; index < threads; ++index) {
    select(index);
    kernel(arguments);
  }
}

}  // namespace

void wait(State state) {
  states[thread] = state;
  int last = thread, next = next_thread();
  if (next == last) return;
  if (next != NONE) select(next);
  switch_stack(&stack_pointers[last], next == NONE ? launcher : stack_pointers[next]);
}

extern "C" void run_grid(void (*entry)(void**), void** entry_arguments, bool has_barriers,
                         unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z) {
  kernel = entry;
  arguments = entry_arguments;
  gridDim = {grid_x, grid_y, grid_z};
  blockDim = {block_x, block_y, block_z};

  threads = 0;
  for (unsigned z = 0; z < block_z; ++z)
    for (unsigned y = 0; y < block_y; ++y)
      for (unsigned x = 0; x < block_x; ++x) indices[threads++] = {x, y, z};

  for (unsigned z = 0; z < grid_z; ++z)
    for (unsigned y = 0; y < grid_y; ++y)
      for (unsigned x = 0; x < grid_x; ++x) {
        blockIdx = {x, y, z};
        has_barriers ? run_block_as_fibers() : run_block_in_turn();
      }
}

}  // namespace emulator
