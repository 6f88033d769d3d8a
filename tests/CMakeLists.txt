find_package(GTest REQUIRED)
include(GoogleTest)

tarn_glob(support_sources support)
add_library(tarn_test_support STATIC ${support_sources})
target_link_libraries(tarn_test_support PUBLIC tarn::compute tarn_internal GTest::gmock)

# It holds only the precompiled headers that all test programs share.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(tarn_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
target_compile_features(tarn_test_headers PRIVATE cxx_std_20)
target_compile_options(tarn_test_headers PRIVATE -O0)
target_link_libraries(tarn_test_headers PRIVATE tarn_internal GTest::gmock)
tarn_precompile_headers(tarn_test_headers filesystem random gmock/gmock.h gtest/gtest.h)

# Builds the sources of tests/<folder> into one program, linked with the given libraries.
# Tests are compiled without optimisation, to build quickly. Their references, in files named
# *_oracle.cc, do the heavy loops and keep it.
function(tarn_add_tests folder)
  tarn_glob(sources ${folder})
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE tarn_test_support GTest::gtest_main ${ARGN})
  target_compile_options(${folder}_tests PRIVATE -O0)
  if(NOT tarn_simd IN_LIST ARGN)
    target_precompile_headers(${folder}_tests REUSE_FROM tarn_test_headers)
  endif()
  list(FILTER sources INCLUDE REGEX "_oracle\\.cc$")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST)
endfunction()

tarn_add_tests(core tarn_simd)
tarn_add_tests(runtime)
set_source_files_properties(support/gpu.cc PROPERTIES
  COMPILE_DEFINITIONS TARN_USES_STAND_IN=$<BOOL:${TARN_CUDA_STAND_IN}>)
if(TARN_CUDA_STAND_IN)
  add_subdirectory(cuda_stand_in)
endif()

tarn_add_tests(gpu)
tarn_add_tests(pooling)
tarn_add_tests(resize)
tarn_add_tests(elementwise)
tarn_add_tests(products)
tarn_add_tests(norm)
tarn_add_tests(shape)

if(TARN_IO)
  tarn_add_tests(data tarn::tarn)
endif()
if(TARN_IO AND TARN_PROGRAMS)
  find_package(Protobuf REQUIRED)
  find_package(ONNX REQUIRED)
  find_package(ZLIB REQUIRED)
  tarn_add_tests(io tarn::tarn onnx ZLIB::ZLIB)
  add_dependencies(io_tests tarn_cli)
endif()
tarn_add_tests(reduce)
