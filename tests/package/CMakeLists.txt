# A user's project, which is no part of Tarn's build. scripts/check-package builds it.

cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

set(TARN_URL "" CACHE STRING "A git URL to build Tarn from. Without one, it must be installed.")
if(TARN_URL)
  include(FetchContent)
  FetchContent_Declare(tarn GIT_REPOSITORY ${TARN_URL} GIT_TAG ${TARN_COMMIT})
  set(shared_before "${BUILD_SHARED_LIBS}")
  FetchContent_MakeAvailable(tarn)
  if(NOT "${BUILD_SHARED_LIBS}" STREQUAL "${shared_before}")
    message(FATAL_ERROR "Tarn changed BUILD_SHARED_LIBS")
  endif()
else()
  find_package(tarn 0.1 REQUIRED COMPONENTS compute ${TARN_COMPONENTS})
endif()
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(fit_plane fit_plane.cc)
target_link_libraries(fit_plane PRIVATE tarn::tarn Eigen3::Eigen)

add_executable(only_compute only_compute.cc)
target_link_libraries(only_compute PRIVATE tarn::compute)
foreach(component IN LISTS TARN_COMPONENTS)
  target_link_libraries(only_compute PRIVATE tarn::${component})
endforeach()
