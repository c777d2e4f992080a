include(ExternalProject)

add_subdirectory(programs)

unspool_test(library APART library_routes unspool::unspool SOURCES
  agreement_test.cc capture_test.cc code_test.cc registration_test.cc stacks_test.cc walks.cc)
add_dependencies(library_test library_programs)

# The other tests are of the library as it ships: what it links, how much stack it takes, and how others build it.
if(UNSPOOL_SANITIZE)
  return()
endif()
target_sources(library_test PRIVATE crash_test.cc emulated_test.cc packaging_test.cc safety_test.cc shim_test.cc)
target_compile_definitions(library_test PRIVATE CMAKE_COMMAND="${CMAKE_COMMAND}")
add_dependencies(library_test crash_handler unspool_crash unspool_execinfo unspool_execinfo_static unspool_static)

# The library on its own, built with other options and installed in the folder NAME.
function(install_library name)
  ExternalProject_Add(library_${name}
    SOURCE_DIR ${PROJECT_SOURCE_DIR}
    INSTALL_DIR ${CMAKE_CURRENT_BINARY_DIR}/${name}
    CMAKE_ARGS -DUNSPOOL_TOOL=OFF -DUNSPOOL_WERROR=${UNSPOOL_WERROR} -DCMAKE_INSTALL_PREFIX=<INSTALL_DIR>
               -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_MESSAGE=NEVER ${ARGN}
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --parallel 1
    BUILD_ALWAYS ON)
  add_dependencies(library_test library_${name})
endfunction()

install_library(musl --toolchain ${PROJECT_SOURCE_DIR}/cmake/musl.cmake)

function(musl_program name source)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/musl)
  add_custom_command(OUTPUT ${folder}/programs/${name}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}/programs
    COMMAND musl-gcc -O2 -fno-optimize-sibling-calls -fno-plt -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source} -L${folder}/lib -Wl,-rpath,${folder}/lib ${ARGN}
            -o ${folder}/programs/${name}
    DEPENDS programs/${source} ${PROJECT_SOURCE_DIR}/include/unspool/unspool.h
    VERBATIM)
  add_custom_target(musl_${name} DEPENDS ${folder}/programs/${name})
  add_dependencies(musl_${name} library_musl)
  add_dependencies(library_test musl_${name})
endfunction()

musl_program(crashes crashes.c -lunspool)
musl_program(crashes_unaware crashes.c -DPRELOADED)
musl_program(named_stacks named_stacks.c -lunspool)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  install_library(other_compiler -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++)
else()
  install_library(other_compiler -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++)
endif()

# The project in emulated/, built in the folder NAME.
function(emulated_build name architecture)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  ExternalProject_Add(emulated_${name}
    SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/emulated
    BINARY_DIR ${folder}
    CMAKE_ARGS --toolchain ${PROJECT_SOURCE_DIR}/cmake/${architecture}.cmake -DUNSPOOL_WERROR=${UNSPOOL_WERROR}
               -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER} ${ARGN}
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --parallel 1
    INSTALL_COMMAND ""
    BUILD_ALWAYS ON)
  add_dependencies(library_test emulated_${name})
  add_custom_target(damage_trials_${name} USES_TERMINAL COMMAND ${CMAKE_COMMAND} --build ${folder} --target damage_trials)
  add_dependencies(damage_trials_${name} emulated_${name})
  add_dependencies(damage_trials damage_trials_${name})
endfunction()

set(protection -mbranch-protection=standard)
emulated_build(riscv64 riscv64)
emulated_build(aarch64_protected aarch64
  -DCMAKE_C_FLAGS=${protection} -DCMAKE_CXX_FLAGS=${protection} -DCMAKE_ASM_FLAGS=${protection})
emulated_build(aarch64 aarch64 -DSHARE_WITH=${CMAKE_CURRENT_BINARY_DIR}/aarch64_protected)
add_dependencies(emulated_aarch64 emulated_aarch64_protected)
