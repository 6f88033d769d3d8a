find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_package(ZLIB REQUIRED)

# All of Tarn: tarn::compute, and the readers and writers of files.
tarn_glob(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(tarn ${sources})
add_library(tarn::tarn ALIAS tarn)
target_link_libraries(tarn PUBLIC tarn::compute PRIVATE tarn_internal onnx_proto ZLIB::ZLIB)
tarn_precompile_headers(tarn filesystem)
