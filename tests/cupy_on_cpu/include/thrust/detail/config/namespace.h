// All that CuPy's complex numbers need of Thrust. The real header needs the CUDA toolkit.
#define THRUST_NAMESPACE_BEGIN namespace thrust {
#define THRUST_NAMESPACE_END }
