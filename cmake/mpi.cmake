# tarn::mpi, for data-parallel training.

option(TARN_MPI "Build tarn::mpi, if MPI is found" ON)
if(TARN_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(NOT TARN_MPI OR NOT MPI_CXX_FOUND)
  return()
endif()

add_library(tarn_mpi runtime/mpi/nccl.cc runtime/mpi/world.cc)
tarn_publish_library(tarn_mpi mpi)
target_link_libraries(tarn_mpi PUBLIC tarn::compute PRIVATE tarn_internal MPI::MPI_CXX ${CMAKE_DL_LIBS})

# Only NCCL's header is needed here. The library is loaded when a GPU first takes part.
find_path(TARN_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(TARGET tarn_cuda AND TARN_NCCL_INCLUDE_DIR AND NOT TARN_CUDA_STAND_IN)
  target_compile_definitions(tarn_mpi PRIVATE TARN_NCCL)
  target_include_directories(tarn_mpi SYSTEM PRIVATE ${TARN_NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
endif()

# A test that runs a program on two ranks of this machine. The settings are Open MPI's: they allow
# root and more ranks than cores, and keep to shared memory and the loopback interface.
function(tarn_add_mpi_test name program)
  add_test(NAME ${name}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:${program}> ${ARGN})
  set(settings pml=ob1 btl=self,vader btl_vader_single_copy_mechanism=none
    plm=isolated oob_tcp_if_include=lo rmaps_base_oversubscribe=1 hwloc_base_binding_policy=none
    mpi_yield_when_idle=1 odls_base_sigkill_timeout=0)
  list(TRANSFORM settings PREPEND OMPI_MCA_)
  list(APPEND settings OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_NUM_THREADS=1)
  if(TARN_SANITIZE)
    # Open MPI frees little of what it allocates.
    list(APPEND settings ASAN_OPTIONS=detect_leaks=0)
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 60)
endfunction()
