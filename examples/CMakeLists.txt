# Each example is also a test: it fails if its result is wrong.

function(tarn_add_example name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE tarn::tarn tarn_warnings)
  # All the work is in the library.
  target_compile_options(${name} PRIVATE -O0)
  if(name STREQUAL eager_pooling)
    target_precompile_headers(${name} PRIVATE <tarn/tarn.h> <cmath> <iostream>)
  else()
    target_precompile_headers(${name} REUSE_FROM eager_pooling)
  endif()
endfunction()

foreach(name eager_pooling training_loop onnx_inference fine_tuning custom_operator)
  tarn_add_example(${name} ${name}.cc)
  add_test(NAME Examples.${name} COMMAND ${name})
endforeach()
set_tests_properties(Examples.training_loop PROPERTIES FIXTURES_SETUP stripes)
set_tests_properties(Examples.onnx_inference Examples.fine_tuning PROPERTIES FIXTURES_REQUIRED stripes)

if(TARGET tarn_mpi)
  tarn_add_example(mpi_training mpi_training.cc)
  target_link_libraries(mpi_training PRIVATE tarn::mpi)
  tarn_add_mpi_test(Examples.mpi_training mpi_training)
endif()

# What scripts/demo runs.
tarn_add_example(fashion fashion/main.cc fashion/canvas.cc fashion/picture.cc)
target_include_directories(fashion SYSTEM PRIVATE ${TARN_STB_INCLUDE_DIR})
