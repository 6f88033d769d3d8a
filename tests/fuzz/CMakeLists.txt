# One libFuzzer program for each way in which input reaches Tarn. scripts/fuzz runs them for longer.

tarn_find_onnx()
find_package(ZLIB REQUIRED)

# The checks are for the libraries. Here they would only double the time of a build.
add_compile_options(-fno-sanitize=undefined -fno-sanitize-address-use-after-scope)

add_library(tarn_fuzz_harness STATIC harness.cc exercise.cc)
target_link_libraries(tarn_fuzz_harness PUBLIC tarn::tarn tarn_internal)

add_executable(fuzz_seeds seeds.cc)
target_link_libraries(fuzz_seeds PRIVATE tarn::tarn tarn_internal ${tarn_onnx} ZLIB::ZLIB)
add_test(NAME Fuzz.Seeds COMMAND fuzz_seeds seeds)
set_tests_properties(Fuzz.Seeds PROPERTIES FIXTURES_SETUP fuzz_seeds)

# Its test tries the seeds and then mutations of them, `runs` inputs in all.
function(tarn_add_fuzzer name runs)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE tarn_fuzz_harness ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  # Seeds that are given as a list stay as they are, where a folder would take in what is found.
  add_test(NAME Fuzz.${name} COMMAND fuzz_${name} -seed=1 -runs=${runs} -malloc_limit_mb=128
    -print_funcs=0 -detect_leaks=0 -seed_inputs=@seeds/${name}.list)
  set_tests_properties(Fuzz.${name} PROPERTIES FIXTURES_REQUIRED fuzz_seeds ENVIRONMENT OMP_NUM_THREADS=1)
endfunction()

tarn_add_fuzzer(npy 5000)
tarn_add_fuzzer(safetensors 5000)
tarn_add_fuzzer(idx 5000)
tarn_add_fuzzer(attributes 600)
tarn_add_fuzzer(onnx 500 ${tarn_onnx}_proto)
