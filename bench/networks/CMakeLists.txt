# The sides of the network benchmark that are in C++. bench/tarn_bench/networks drives them.

add_executable(tarn_side EXCLUDE_FROM_ALL tarn_side.cc)
target_link_libraries(tarn_side PRIVATE tarn::tarn tarn_internal)

find_package(dnnl 3 CONFIG QUIET)
if(dnnl_FOUND)
  add_executable(onednn_side EXCLUDE_FROM_ALL onednn_side.cc)
  target_link_libraries(onednn_side PRIVATE tarn::tarn tarn_internal DNNL::dnnl)
  # As for cpu_bench.
  target_link_options(onednn_side PRIVATE ${OpenMP_CXX_FLAGS} LINKER:--allow-shlib-undefined)
endif()
