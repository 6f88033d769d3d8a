cmake_minimum_required(VERSION 3.25)
project(tarn VERSION 0.1.0 LANGUAGES C CXX)

option(BUILD_SHARED_LIBS "Build shared libraries" ON)
option(TARN_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TARN_PROGRAMS "Build the tarn program, the examples and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TARN_IO "Build the readers of ONNX and other files, which need protobuf" ON)
option(TARN_WERROR "Treat warnings as errors" OFF)
option(TARN_ONE_ISA "Compile kernels for one instruction set (AVX2 on x86), to build sooner" OFF)
set(TARN_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
include(cmake/settings.cmake)

# Tensors, graphs, operators and the executor. It needs no protobuf.
tarn_glob(compute_sources core graph ops runtime)
add_library(tarn_compute ${compute_sources})
add_library(tarn::compute ALIAS tarn_compute)
target_compile_features(tarn_compute PUBLIC cxx_std_20)
target_include_directories(tarn_compute PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tarn_compute PRIVATE
  tarn_internal tarn_simd OpenMP::OpenMP_CXX Eigen3::Eigen ${CMAKE_DL_LIBS})
# The CUDA library is loaded from beside this one.
set_target_properties(tarn_compute PROPERTIES BUILD_RPATH "$ORIGIN")

include(cmake/cuda.cmake)

if(TARN_IO)
  add_subdirectory(io)
endif()
if(TARN_IO AND TARN_PROGRAMS)
  add_subdirectory(cli)
  add_subdirectory(examples)
endif()

if(TARN_PROGRAMS)
  add_subdirectory(bench/cpu)
endif()

if(TARN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
