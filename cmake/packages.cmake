# What `cpack` makes: one .tar.gz, and a .deb for each component, so that only those who want MPI or
# CUDA need their libraries.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "Tarn's maintainers" CACHE STRING "The maintainer that packages name")
set(CPACK_PACKAGE_DESCRIPTION "Tarn defines, trains, runs and saves neural networks from C++.")
set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_COMPONENTS_ALL ${tarn_components})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

set(CPACK_DEBIAN_TARN_PACKAGE_NAME tarn)
set(CPACK_DEBIAN_TARN_PACKAGE_SUGGESTS "libeigen3-dev, libdlpack-dev")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "tarn (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "tarn (= ${PROJECT_VERSION})")
# NVIDIA's libraries are often installed by other means than these packages.
set(CPACK_DEBIAN_CUDA_PACKAGE_RECOMMENDS "libcudnn9-cuda-${CUDAToolkit_VERSION_MAJOR}, \
libcublas-${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR}")
if(NOT BUILD_SHARED_LIBS)
  set(CPACK_DEBIAN_TARN_PACKAGE_DEPENDS
    "libfmt-dev, libhwy-dev, libonnx-dev, libprotobuf-dev, zlib1g-dev")
  string(APPEND CPACK_DEBIAN_MPI_PACKAGE_DEPENDS ", mpi-default-dev")
endif()

include(CPack)
