# The comparison with the peers. scripts/bench installs oneDNN and builds it.

find_package(dnnl 3 CONFIG QUIET)
if(NOT dnnl_FOUND)
  return()
endif()
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

tarn_glob(sources .)
add_executable(cpu_bench EXCLUDE_FROM_ALL ${sources})
target_link_libraries(cpu_bench PRIVATE tarn::compute tarn_internal tarn_simd
  DNNL::dnnl CLI11::CLI11 nlohmann_json::nlohmann_json)
# oneDNN brings newer versions of libgomp and libstdc++ than the linker sees. The program loads
# those alone, so Tarn and oneDNN share one OpenMP runtime.
target_link_options(cpu_bench PRIVATE ${OpenMP_CXX_FLAGS} LINKER:--allow-shlib-undefined)
set_source_files_properties(python_peer.cc PROPERTIES
  COMPILE_DEFINITIONS TARN_BENCH_DIRECTORY="${PROJECT_SOURCE_DIR}/bench")
# Nothing in these is timed, and they build much sooner so.
tarn_compile_quickly(main.cc python_peer.cc report.cc)
