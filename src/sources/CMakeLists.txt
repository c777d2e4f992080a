pkg_check_modules(BPF REQUIRED IMPORTED_TARGET GLOBAL libbpf)
find_program(BPF_CLANG NAMES clang clang-19 clang-16 clang-15 clang-14 REQUIRED)

unspool_folder(sources unspool_target unspool_profile PkgConfig::BPF)

# Compiles FOLDER/NAME.bpf.c, and defines NAMESPACE::bpf_object_bytes() to give the result.
function(embed_bpf folder name namespace)
  add_custom_command(
    OUTPUT ${name}_bytes.cc
    COMMAND ${BPF_CLANG} -target bpf -O2 -g -Wall -Werror ${BPF_CFLAGS} -I${PROJECT_SOURCE_DIR}/src
            -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} --sysroot=${CMAKE_SYSROOT}/
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -fdebug-compilation-dir=. -MD -MF ${name}.d -MT ${name}_bytes.cc
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${name}.bpf.c -o ${name}.bpf.o
    COMMAND ${CMAKE_COMMAND} -DINPUT=${name}.bpf.o -DNAMESPACE=${namespace} -DOUTPUT=${name}_bytes.cc
            -P ${CMAKE_CURRENT_SOURCE_DIR}/bpf/embed.cmake
    DEPENDS ${folder}/${name}.bpf.c bpf/embed.cmake
    DEPFILE ${name}.d
    COMMENT "Compiling and embedding the BPF program ${name}"
    VERBATIM)
  target_sources(unspool_sources PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}_bytes.cc)
endfunction()

embed_bpf(bpf copy_stack unspool::sources)
embed_bpf(bpf name_address unspool::sources::kernel_names)
embed_bpf(probes/bpf probe unspool::sources::probes)

# Its functions are probed to measure a probe's cost, and must be compiled to the instructions that it expects.
set_source_files_properties(probes/overhead.cc PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

add_dependencies(unspool_sources unspool_preloads)
file(RELATIVE_PATH sampler_from_tool ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/unspool)
set_source_files_properties(preloaded/sampler_ring.cc PROPERTIES COMPILE_DEFINITIONS
  "UNSPOOL_SAMPLER_FOLDER=\"${sampler_from_tool}\"")

# The names of this architecture's system calls, from the kernel's headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include asm/unistd.h -x c /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" calls "${macros}")
list(TRANSFORM calls REPLACE "#define __NR_(.*)" "{__NR_\\1, \"\\1\"},\n")
list(JOIN calls "" calls)
file(CONFIGURE OUTPUT sources/system_calls.inc CONTENT "@calls@" @ONLY)
target_include_directories(unspool_sources PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
