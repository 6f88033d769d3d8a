# What the GPU benchmark, a Python program, calls Tarn through.

add_library(gpu_bench_bridge MODULE bridge.cc)
target_link_libraries(gpu_bench_bridge PRIVATE tarn::compute tarn_internal)
