# The CUDA back end, libtarn_cuda.so. Nothing links it: Backend::of loads it for the first GPU.

find_package(CUDAToolkit QUIET)
find_path(TARN_CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(TARN_CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
set(tarn_cuda_found OFF)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13 AND TARN_CUDNN_INCLUDE_DIR AND TARN_CUDNN_LIBRARY)
  set(tarn_cuda_found ON)
elseif(CUDAToolkit_FOUND)
  message(NOTICE "Tarn: the CUDA back end is off by default, because it wants CUDA 13 and cuDNN")
endif()
option(TARN_CUDA "Build the CUDA back end" ${tarn_cuda_found})
option(TARN_CUDA_STAND_IN "For tests: run the CUDA kernels on the host, in place of a GPU" OFF)

file(GLOB tarn_cuda_sources CONFIGURE_DEPENDS
  core/cuda/*.cc ops/cuda/*.cc ops/*/cuda/*.cc ops/*/cuda/*.cu runtime/cuda/*.cc)

if(NOT TARN_CUDA)
  return()
endif()
if(NOT BUILD_SHARED_LIBS)
  message(STATUS "Tarn: the CUDA back end is left out, because it needs BUILD_SHARED_LIBS")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Machine code for Ampere and Hopper, and PTX for what comes after them.
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90")
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

add_library(tarn_cuda SHARED ${tarn_cuda_sources})
tarn_publish_library(tarn_cuda cuda)
target_link_libraries(tarn_cuda PRIVATE tarn::compute tarn_internal CUDA::cudart_static CUDA::cublas)
tarn_precompile_headers(tarn_cuda)
tarn_compile_by_folder(tarn_cuda)
target_link_options(tarn_cuda PRIVATE LINKER:--as-needed LINKER:--no-undefined)
set_target_properties(tarn_cuda PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)

# CMake knows CUDA's C++20 only from 3.25.2.
set(tarn_nvcc_flags -std=c++20 --expt-relaxed-constexpr -Xcompiler=-Wall)
# With TARN_WERROR, a kernel that spills registers fails the build.
list(APPEND tarn_nvcc_flags -Xptxas=--warn-on-spills)
if(TARN_WERROR)
  list(APPEND tarn_nvcc_flags -Xptxas=--warning-as-error)
endif()
target_compile_options(tarn_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${tarn_nvcc_flags}>"
  $<$<COMPILE_LANGUAGE:CXX>:-Wno-unknown-pragmas>)

if(NOT TARN_CUDNN_INCLUDE_DIR OR NOT TARN_CUDNN_LIBRARY)
  message(FATAL_ERROR "The CUDA back end needs cuDNN. Add its folder to CMAKE_PREFIX_PATH, "
                      "or configure with -DTARN_CUDA=OFF.")
endif()
target_include_directories(tarn_cuda SYSTEM PRIVATE ${TARN_CUDNN_INCLUDE_DIR})
target_link_libraries(tarn_cuda PRIVATE ${TARN_CUDNN_LIBRARY})

if(TARN_CUDA_STAND_IN)
  # The stand-in takes this library's place. It can still be built by name, to try nvcc.
  set_target_properties(tarn_cuda PROPERTIES
    EXCLUDE_FROM_ALL ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nvcc)
endif()
