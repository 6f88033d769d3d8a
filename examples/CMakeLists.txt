add_executable(fashion_pooling fashion_pooling.cc)
target_link_libraries(fashion_pooling PRIVATE tarn::tarn tarn_warnings)
