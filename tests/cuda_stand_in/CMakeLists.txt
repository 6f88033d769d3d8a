# libtarn_cuda.so from the same sources as the real one, compiled as C++ against this folder's
# <cuda_runtime.h>. Only the files that call cuDNN or cuBLAS are left out.

list(FILTER tarn_cuda_sources EXCLUDE REGEX "(cudnn|cublas)[^/]*$")
set_source_files_properties(${tarn_cuda_sources} PROPERTIES LANGUAGE CXX)

add_library(tarn_cuda_stand_in SHARED ${tarn_cuda_sources} block.cc memory.cc runtime.cc)
target_include_directories(tarn_cuda_stand_in BEFORE PRIVATE .)
target_link_libraries(tarn_cuda_stand_in PRIVATE tarn::compute tarn_internal)
tarn_precompile_headers(tarn_cuda_stand_in)
tarn_compile_by_folder(tarn_cuda_stand_in)
target_compile_options(tarn_cuda_stand_in PRIVATE -O1 -fno-strict-aliasing -Wno-unknown-pragmas
  $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
tarn_optimise_when_sanitized(tarn_cuda_stand_in)
if(TARN_SANITIZE MATCHES undefined)
  # A GPU faults at any misaligned access, which the host would let pass.
  target_compile_options(tarn_cuda_stand_in PRIVATE -fsanitize=alignment)
endif()
set_target_properties(tarn_cuda_stand_in PROPERTIES
  OUTPUT_NAME tarn_cuda CXX_VISIBILITY_PRESET hidden)
