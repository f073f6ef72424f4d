// C functions that call Python ones. Unlike the callbacks of ctypes, they let an exception through
// to the Cython caller, so that a bad kernel fails one test and not the process.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

// Declared here, so that Python's headers need not be installed.
extern "C" {
struct PyObject;
extern PyObject _Py_NoneStruct;
PyObject* PyObject_CallFunction(PyObject* function, const char* format, ...);
intptr_t PyLong_AsSsize_t(PyObject*);
void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
}

namespace {

// On x86-64 every integer or pointer argument takes one word, and it is harmless to read more of
// them than were passed. So one signature serves for all: that of launchKernel, the longest.
using Word = intptr_t;

struct Hook {
  PyObject* function;
  char result;  // 'O' for an object, 'i' for an int, 'n' for a word
  const char* parameters;
};

constexpr int MAX_HOOKS = 64;
Hook hooks[MAX_HOOKS];
int hook_count;
bool retired;

template <int index>
Word call(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k) {
  const Hook& hook = hooks[index];
  if (retired) {
    if (hook.result != 'O') return 0;
    Py_IncRef(&_Py_NoneStruct);
    return reinterpret_cast<Word>(&_Py_NoneStruct);
  }
  PyObject* result =
      PyObject_CallFunction(hook.function, hook.parameters, a, b, c, d, e, f, g, h, i, j, k);
  if (hook.result == 'O') return reinterpret_cast<Word>(result);
  if (!result) return hook.result == 'i' ? -1 : 0;  // what makes CuPy look for an exception
  Word number = PyLong_AsSsize_t(result);
  Py_DecRef(result);
  return number;
}

template <int... index>
auto all_calls(std::integer_sequence<int, index...>) {
  return std::array{&call<index>...};
}

// Overwrites the start of a function with a jump. Changing the address in its capsule would not do:
// its callers copy that when CuPy is imported, and a pytest plugin (Zarr's) may have done so.
bool divert(char* function, void* target) {
  unsigned char jump[] = {0x48, 0xB8, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xE0};  // mov to rax; jmp rax
  memcpy(jump + 2, &target, sizeof target);
  char* page = function - reinterpret_cast<Word>(function) % getpagesize();
  size_t length = function + sizeof jump - page;
  if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC)) return false;
  memcpy(function, jump, sizeof jump);
  return !mprotect(page, length, PROT_READ | PROT_EXEC);
}

}  // namespace

// Makes the C function at `address` call `function` instead, and says whether it could.
extern "C" bool hook(char* address, PyObject* function, char result, const char* parameters) {
  static const auto calls = all_calls(std::make_integer_sequence<int, MAX_HOOKS>());
  if (hook_count == MAX_HOOKS) return false;
  Py_IncRef(function);
  hooks[hook_count] = {function, result, strdup(parameters)};
  return divert(address, reinterpret_cast<void*>(calls[hook_count++]));
}

// CuPy frees its memory while Python shuts down, when the Python functions may no longer work.
extern "C" void retire_hooks() { retired = true; }
