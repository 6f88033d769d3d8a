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

# For code that includes internal headers, such as "core/fail.h".
add_library(tarn_internal INTERFACE)
target_include_directories(tarn_internal INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(tarn_internal INTERFACE tarn_warnings fmt::fmt)

# For code that includes Highway. The compiler may not fuse a multiply with an add on its own, or a
# vector body and its tail could round differently.
add_library(tarn_simd INTERFACE)
target_link_libraries(tarn_simd INTERFACE hwy::hwy)
target_compile_options(tarn_simd INTERFACE -ffp-contract=off -fno-semantic-interposition)
# Without optimisation, fmt 9's header leaves __OPTIMIZE__ defined, and intrinsics do not compile.
target_compile_options(tarn_simd INTERFACE $<$<CONFIG:Debug>:-Og>)
if(TARN_ONE_ISA)
  target_compile_definitions(tarn_simd INTERFACE HWY_COMPILE_ONLY_STATIC)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # The baseline is SSE4, and Highway adds AVX2 and AVX-512, chosen at run time.
  target_compile_definitions(tarn_simd INTERFACE
    HWY_DISABLE_PCLMUL_AES "HWY_DISABLED_TARGETS=HWY_SSSE3")
  target_compile_options(tarn_simd INTERFACE -march=x86-64-v$<IF:$<BOOL:${TARN_ONE_ISA}>,3,2>)
endif()

# Makes a library one that users link, as tarn::<name>. A shared one exports only Tarn's own symbols.
function(tarn_publish_library target name)
  add_library(tarn::${name} ALIAS ${target})
  set(script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} LINK_DEPENDS ${script})
  # The CUDA back end is loaded by its plain name. Before 1.0, each minor version has its own ABI.
  if(NOT name STREQUAL cuda)
    set_target_properties(${target} PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
endfunction()

# Sanitized code compiles soonest at -Og, apart from Highway's, whose many small vectors must first
# leave the stack.
function(tarn_optimise_vector_code)
  foreach(source IN LISTS ARGN)
    file(STRINGS ${source} is_vector_code REGEX "hwy/foreach_target" LIMIT_COUNT 1)
    if(is_vector_code)
      set_source_files_properties(${source} PROPERTIES
        COMPILE_OPTIONS "-O1;-fno-sanitize-address-use-after-scope" SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

# Sets `result` to the C++ sources under the given folders, apart from those in cuda/ and mpi/.
function(tarn_glob result)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "(^|/)(cuda|mpi)/")
  set(${result} ${sources} PARENT_SCOPE)
  if(TARN_SANITIZE)
    tarn_optimise_vector_code(${sources})
  endif()
endfunction()

# Parses the standard headers, and any others given, once for the whole target. That nearly halves
# the time of a build.
function(tarn_precompile_headers target)
  set(headers algorithm any array atomic cmath cstring functional map memory mutex numeric optional
    ranges set shared_mutex span string unordered_map variant vector fmt/format.h ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

# For files in which nothing is worth the optimiser's time.
function(tarn_compile_quickly)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endfunction()
