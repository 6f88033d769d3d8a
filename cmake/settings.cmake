# Compiler settings, as interface targets that stay out of users' programs.

set(CMAKE_CXX_EXTENSIONS OFF)

if(TARN_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${TARN_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${TARN_SANITIZE})
endif()

# For all of Tarn's own code.
add_library(tarn_warnings INTERFACE)
target_compile_options(tarn_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;$<$<BOOL:${TARN_WERROR}>:-Werror>>")

# clang warns of what libstdc++ 12's own stable_sort uses.
target_compile_options(tarn_warnings INTERFACE
  $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)

# For code that includes internal headers, such as "core/fail.h".
add_library(tarn_internal INTERFACE)
target_include_directories(tarn_internal INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(tarn_internal INTERFACE tarn_warnings fmt::fmt)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # It deprecates the only way that fmt 9 has to read a format string, which core/fail.h takes.
  target_compile_definitions(tarn_internal INTERFACE FMT_DEPRECATED=)
endif()

# For code that includes Highway. The compiler may not fuse a multiply with an add on its own, or a
# vector body and its tail could round differently.
add_library(tarn_simd INTERFACE)
target_link_libraries(tarn_simd INTERFACE hwy::hwy)
target_compile_options(tarn_simd INTERFACE -ffp-contract=off -fno-semantic-interposition)
target_compile_options(tarn_simd INTERFACE $<$<CONFIG:Debug>:-Og>)
# Without -O, a pragma in fmt's header leaves __OPTIMIZE__ defined, and intrinsics do not compile.
target_compile_options(tarn_simd INTERFACE
  "$<$<CXX_COMPILER_ID:GNU>:-DFMT_GCC_PRAGMA(text)=;-DFMT_USE_OPTIMIZE_PRAGMA=0>")
# Highway gives its later targets the lower bits, so one less than a target is all that come after it.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(tarn_intrinsics immintrin.h)
  # The baseline is SSE4, and Highway adds AVX2 and AVX-512, chosen at run time.
  target_compile_definitions(tarn_simd INTERFACE HWY_DISABLE_PCLMUL_AES HWY_DISABLED_TARGETS=HWY_AVX3-1)
  target_compile_options(tarn_simd INTERFACE -march=x86-64-v$<IF:$<BOOL:${TARN_ONE_ISA}>,3,2>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(tarn_intrinsics arm_neon.h)
  # Every such processor has NEON. SVE's vectors have no size, so arrays and structs cannot hold them.
  set(TARN_ONE_ISA ON)
  target_compile_definitions(tarn_simd INTERFACE HWY_DISABLED_TARGETS=HWY_NEON-1)
  # If Highway 1.0 can ask the processor, it compiles for the AES extension, which not all have.
  target_compile_definitions(tarn_simd INTERFACE TOOLCHAIN_MISS_SYS_AUXV_H)
endif()
if(TARN_ONE_ISA)
  target_compile_definitions(tarn_simd INTERFACE HWY_COMPILE_ONLY_STATIC)
endif()

# Finds ONNX and protobuf. The targets are then ${tarn_onnx} and ${tarn_onnx}_proto.
macro(tarn_find_onnx)
  find_package(ONNX REQUIRED)
  if(TARGET ONNX::onnx)
    set(tarn_onnx ONNX::onnx)
  else()
    set(tarn_onnx onnx)
  endif()
  # A recent ONNX has loaded protobuf's own package, which CMake's module would contradict.
  if(NOT TARGET protobuf::libprotobuf)
    find_package(Protobuf REQUIRED)
  endif()
endmacro()

# Makes a library one that users link, as tarn::<name>. A shared one exports only Tarn's own symbols.
function(tarn_publish_library target name)
  add_library(tarn::${name} ALIAS ${target})
  set(script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  # Position-independent, so that a static Tarn can go into a shared library.
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} LINK_DEPENDS ${script} POSITION_INDEPENDENT_CODE ON)
  # The CUDA back end is loaded by its plain name. Before 1.0, each minor version has its own ABI.
  if(NOT name STREQUAL cuda)
    set_target_properties(${target} PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
endfunction()

# For kernels, whose many small vectors and arrays must leave the stack to run at a useful speed.
# The checks that are left out would keep them there; AddressSanitizer still sees every access.
function(tarn_optimise_when_sanitized target)
  if(TARN_SANITIZE MATCHES address)
    target_compile_options(${target} PRIVATE -O1 -fno-sanitize-address-use-after-scope
      -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr
      "$<$<CXX_COMPILER_ID:Clang>:SHELL:-mllvm -asan-instrumentation-with-call-threshold=0>")
  endif()
endfunction()

# Sets `result` to the C++ sources under the given folders, apart from those in cuda/ and mpi/.
function(tarn_glob result)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "(^|/)(cuda|mpi)/")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Moves the sources that are written on Highway from the list `rest` to the list `result`.
function(tarn_take_vector_code result rest)
  set(taken "")
  foreach(source IN LISTS ${rest})
    file(STRINGS ${source} is_vector_code REGEX "hwy/foreach_target" LIMIT_COUNT 1)
    if(is_vector_code)
      list(APPEND taken ${source})
    endif()
  endforeach()
  list(REMOVE_ITEM ${rest} ${taken})
  set(${result} ${taken} PARENT_SCOPE)
  set(${rest} ${${rest}} PARENT_SCOPE)
endfunction()

# With TARN_UNITY, compiles a target's sources in one unit for each folder, two levels deep. Most
# of a build goes to the standard library's templates, which a unit instantiates once.
function(tarn_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TARN_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.(cc|cu)$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE path)
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(REGEX MATCH "^[^/]+(/[^/.]+/)?" folder ${path})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Parses the standard headers, and any others given, once for the whole target. That nearly halves
# the time of a build.
function(tarn_precompile_headers target)
  set(headers algorithm any array atomic cmath cstring functional map memory mutex numeric optional
    ranges set shared_mutex span string unordered_map variant vector fmt/ranges.h ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

# For files in which nothing is worth the optimiser's time.
function(tarn_compile_quickly)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# Lets libFuzzer see which branches a target takes, in a build that clang sanitizes.
function(tarn_guide_fuzzers target)
  if(TARN_FUZZERS)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()
