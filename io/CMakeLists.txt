tarn_find_onnx()
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(TARN_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

# All of Tarn: tarn::compute, the readers and writers of files, and training.
tarn_glob(sources ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/nn)
add_library(tarn ${sources})
tarn_publish_library(tarn tarn)
target_link_libraries(tarn PUBLIC tarn::compute PRIVATE
  tarn_internal ${tarn_onnx}_proto protobuf::libprotobuf ZLIB::ZLIB
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> $<LINK_ONLY:OpenMP::OpenMP_CXX>)
tarn_precompile_headers(tarn filesystem)
tarn_compile_by_folder(tarn)
tarn_guide_fuzzers(tarn)
# Optimising the JSON library is not worth it for a header of a few kilobytes.
tarn_compile_quickly(safetensors.cc)
set_source_files_properties(image/codec.cc PROPERTIES
  COMPILE_OPTIONS "-O2;-isystem${TARN_STB_INCLUDE_DIR};-Wno-unused-function" SKIP_PRECOMPILE_HEADERS ON)
if(NOT TARN_SANITIZE)
  # Its loops are left to the compiler to vectorise.
  set_source_files_properties(image/planes.cc PROPERTIES
    COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
endif()
