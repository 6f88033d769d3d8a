# A user's project with a newer protobuf and Eigen than Tarn was built with. scripts/check-ports
# builds it.

cmake_minimum_required(VERSION 3.25)
project(own_libraries LANGUAGES CXX)

find_package(tarn 0.1 REQUIRED)
find_package(Eigen3 5 REQUIRED NO_MODULE)
find_package(Protobuf REQUIRED CONFIG)

add_executable(own_libraries main.cc reading.proto)
protobuf_generate(TARGET own_libraries)
target_include_directories(own_libraries PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(own_libraries PRIVATE tarn::tarn Eigen3::Eigen protobuf::libprotobuf)
target_link_options(own_libraries PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/hide_protobuf.map)
