# What `cmake --install` puts in place. The tree can be moved: every path in it is relative.
# Its components are tarn, and mpi and cuda, which need more of the system.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(tarn_config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tarn)

# Lets an installed target find Tarn's libraries in the given folders, and others' where they were.
function(tarn_set_run_path target)
  list(REMOVE_DUPLICATES ARGN)
  # The build folder has the same form, so this path serves there too. CMake would otherwise pad
  # that one with empty entries, which make the loader search the working directory.
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${ARGN}" INSTALL_RPATH_USE_LINK_PATH ON
    BUILD_WITH_INSTALL_RPATH ${PROJECT_IS_TOP_LEVEL})
endfunction()

function(tarn_install_library target component)
  tarn_set_run_path(${target} $ORIGIN)
  install(TARGETS ${target} EXPORT ${component}-targets COMPONENT ${component}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  list(APPEND tarn_components ${component})
  list(REMOVE_DUPLICATES tarn_components)
  set(tarn_components ${tarn_components} PARENT_SCOPE)
endfunction()

# Writes the pkg-config file of a library. STATIC_* say what an archive needs besides.
function(tarn_install_pkg_config target component)
  cmake_parse_arguments(PARSE_ARGV 2 pc "" "" "REQUIRES;STATIC_REQUIRES;STATIC_LIBS")
  set(libs -l${target})
  if(NOT BUILD_SHARED_LIBS)
    list(APPEND pc_REQUIRES ${pc_STATIC_REQUIRES})
    list(APPEND libs ${pc_STATIC_LIBS})
  endif()
  list(JOIN pc_REQUIRES " " requires)
  list(JOIN libs " " libs)
  file(RELATIVE_PATH includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  string(REPLACE _ - name ${target})
  configure_file(cmake/tarn.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${component})
endfunction()

set(tarn_components "")
tarn_install_library(tarn_compute tarn)
# By path, because -fopenmp would also change how a user's own code is compiled.
set(tarn_system_libs ${OpenMP_CXX_LIBRARIES} -l${CMAKE_DL_LIBS})
tarn_install_pkg_config(tarn_compute tarn STATIC_REQUIRES fmt libhwy STATIC_LIBS ${tarn_system_libs})
if(NOT BUILD_SHARED_LIBS)
  # An archive passes on what these link, though none of their flags.
  install(TARGETS tarn_internal tarn_simd tarn_warnings EXPORT tarn-targets)
endif()
if(TARGET tarn)
  tarn_install_library(tarn tarn)
  tarn_install_pkg_config(tarn tarn
    REQUIRES tarn-compute STATIC_REQUIRES protobuf zlib STATIC_LIBS -lonnx_proto)
endif()
if(TARGET tarn_mpi)
  tarn_install_library(tarn_mpi mpi)
  tarn_install_pkg_config(tarn_mpi mpi REQUIRES tarn-compute STATIC_LIBS ${MPI_CXX_LIBRARIES})
endif()
if(TARGET tarn_cuda AND NOT TARN_CUDA_STAND_IN)
  tarn_install_library(tarn_cuda cuda)
endif()
if(TARGET tarn_cli)
  file(RELATIVE_PATH tarn_bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  tarn_set_run_path(tarn_cli $ORIGIN/${tarn_bin_to_lib} $ORIGIN/../lib)
  install(TARGETS tarn_cli COMPONENT tarn)
endif()

install(DIRECTORY include/tarn TYPE INCLUDE COMPONENT tarn)
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tarn COMPONENT tarn)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tarn COMPONENT tarn)

foreach(component IN LISTS tarn_components)
  install(EXPORT ${component}-targets NAMESPACE tarn::
    DESTINATION ${tarn_config_dir} COMPONENT ${component})
endforeach()
configure_file(cmake/tarn-config.cmake.in package/tarn-config.cmake @ONLY)
write_basic_package_version_file(package/tarn-config-version.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${tarn_config_dir} COMPONENT tarn)
