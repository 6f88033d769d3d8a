find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

tarn_glob(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(tarn_cli ${sources})
set_target_properties(tarn_cli PROPERTIES OUTPUT_NAME tarn)
target_link_libraries(tarn_cli PRIVATE
  tarn::tarn tarn_internal CLI11::CLI11 nlohmann_json::nlohmann_json)
tarn_precompile_headers(tarn_cli filesystem)
tarn_compile_by_folder(tarn_cli)
# It only parses arguments, and optimising CLI11 would double its compile time.
tarn_compile_quickly(main.cc)
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS TARN_VERSION="${PROJECT_VERSION}")
