# What scripts/check-scale measures with.

add_executable(scale_bench EXCLUDE_FROM_ALL scale.cc)
target_link_libraries(scale_bench PRIVATE tarn::tarn tarn_internal)
tarn_compile_quickly(scale.cc)
