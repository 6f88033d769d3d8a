find_package(GTest REQUIRED)
include(GoogleTest)

if(TARN_SANITIZE MATCHES address)
  add_compile_definitions(TARN_ADDRESS_SANITIZER)
endif()

tarn_glob(support_sources support)
add_library(tarn_test_support STATIC ${support_sources})
target_link_libraries(tarn_test_support PUBLIC tarn::compute tarn_internal GTest::gmock)

set(test_options -O0)
if(TARN_SANITIZE MATCHES address)
  # These checks are for the libraries. On GoogleTest's macros they triple the time of a build.
  list(APPEND test_options -fno-sanitize=undefined -fno-sanitize-address-use-after-scope)
endif()

# It holds only the precompiled headers that all test programs share.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(tarn_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
target_compile_features(tarn_test_headers PRIVATE cxx_std_20)
target_compile_options(tarn_test_headers PRIVATE ${test_options})
target_link_libraries(tarn_test_headers PRIVATE tarn_internal GTest::gmock)
tarn_precompile_headers(tarn_test_headers filesystem random gmock/gmock.h gtest/gtest.h)

# Builds the sources of tests/<folder> into one program, linked with the given libraries.
# Tests are compiled without optimisation, to build quickly. Their references, in files named
# *_oracle.cc, do the heavy loops and keep it.
function(tarn_add_tests folder)
  tarn_glob(sources ${folder})
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE tarn_test_support GTest::gtest_main ${ARGN})
  target_compile_options(${folder}_tests PRIVATE ${test_options})
  # These two bring flags of their own, with which the shared headers cannot be used.
  if(NOT ARGN MATCHES "tarn_simd|OpenMP")
    target_precompile_headers(${folder}_tests REUSE_FROM tarn_test_headers)
  endif()
  list(FILTER sources INCLUDE REGEX "_oracle\\.cc$")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
  tarn_compile_by_folder(${folder}_tests)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST)
endfunction()

tarn_add_tests(core tarn_simd)
tarn_add_tests(runtime)
set_source_files_properties(support/gpu.cc PROPERTIES
  COMPILE_DEFINITIONS TARN_USES_STAND_IN=$<BOOL:${TARN_CUDA_STAND_IN}>)
if(TARN_CUDA_STAND_IN)
  add_subdirectory(cuda_stand_in)
endif()

tarn_add_tests(threads OpenMP::OpenMP_CXX)
tarn_add_tests(gpu)
tarn_add_tests(pooling)
tarn_add_tests(resize)
tarn_add_tests(optimize)
tarn_add_tests(elementwise)
tarn_add_tests(products)
tarn_add_tests(norm)
tarn_add_tests(shape)
# For scripts/check-scale. They take minutes and 11 GB, so ctest does not list them.
add_executable(large_tensors EXCLUDE_FROM_ALL large/large_tensors_test.cc)
target_link_libraries(large_tensors PRIVATE tarn::compute tarn_internal GTest::gtest_main)
find_package(dlpack REQUIRED)
tarn_add_tests(interop)
target_link_libraries(interop_tests PRIVATE Eigen3::Eigen dlpack::dlpack)

if(TARN_IO)
  tarn_add_tests(data tarn::tarn)
  tarn_add_tests(nn tarn::tarn)
  target_sources(nn_tests PRIVATE runtime/allocations.cc)
  # For scripts/check-training.
  add_executable(train_residual cross_checks/train_residual.cc)
  target_link_libraries(train_residual PRIVATE tarn::tarn tarn_warnings)
  target_compile_options(train_residual PRIVATE -O0)
endif()
if(TARN_IO AND TARGET tarn_mpi)
  # Unlike the programs named *_tests, it runs only under mpirun.
  add_executable(two_ranks mpi/two_ranks_test.cc nn/networks.cc)
  target_link_libraries(two_ranks PRIVATE tarn_test_support GTest::gtest_main tarn::tarn tarn::mpi)
  target_compile_options(two_ranks PRIVATE -O0)
  target_precompile_headers(two_ranks REUSE_FROM tarn_test_headers)
  tarn_add_mpi_test(TwoRanks two_ranks)
  tarn_add_mpi_test(TwoRanks.OneLeavesEarly two_ranks
    --gtest_also_run_disabled_tests --gtest_filter=*OneLeavesEarly)
  set_tests_properties(TwoRanks.OneLeavesEarly PROPERTIES PASS_REGULAR_EXPRESSION "ends the job")
endif()
if(TARN_IO AND TARN_PROGRAMS)
  tarn_find_onnx()
  find_package(ZLIB REQUIRED)
  tarn_add_tests(io tarn::tarn ${tarn_onnx} ${tarn_onnx}_proto protobuf::libprotobuf ZLIB::ZLIB)
  add_dependencies(io_tests tarn_cli)
endif()
tarn_add_tests(reduce)
if(TARN_IO AND TARN_FUZZERS)
  add_subdirectory(fuzz)
endif()
