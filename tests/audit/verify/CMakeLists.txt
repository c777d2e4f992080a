# The programs to step. How each is compiled and linked matters, so the build's own compiler and flags do not reach them.
add_custom_target(verify_programs ALL)

# stepped_program(NAME COMPILER SOURCE FLAGS...)
function(stepped_program name compiler source)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source})
  add_custom_command(OUTPUT ${name}
    COMMAND ${compiler} -D_GNU_SOURCE -Wall -Wextra ${source} -Wl,-z,lazy,-rpath,$ORIGIN ${ARGN} -o ${name}
    DEPENDS ${source}
    VERBATIM)
  target_sources(verify_programs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()

stepped_program(gcc_O2_bfd gcc libc.c -O2 -fuse-ld=bfd -fstack-clash-protection)
stepped_program(gcc_O0_gold gcc libc.c -O0 -fuse-ld=gold)
stepped_program(clang_O3_lld clang libc.c -O3 -fuse-ld=lld -fstack-clash-protection)
stepped_program(throws_gcc g++ throws.cc -O2)
stepped_program(throws_clang clang++ throws.cc -O0)
stepped_program(musl musl-gcc musl_signal.c -O2 -static)
stepped_program(numbers gcc numbers.c -O2 -lcrypto -lgmp)
stepped_program(lying gcc lying_${CMAKE_SYSTEM_PROCESSOR}.S)
stepped_program(verify_small_plugin.so gcc plugin.c -O2 -shared -fPIC)
stepped_program(verify_large_plugin.so gcc plugin.c -O2 -shared -fPIC -DFRAME_SIZE=104)

foreach(machine aarch64 riscv64)
  set(cross ${machine}-linux-gnu)
  stepped_program(${machine}_libc ${cross}-gcc libc.c -O2)
  stepped_program(${machine}_throws ${cross}-g++ throws.cc -O2)
  stepped_program(${machine}_clang clang libc.c -O2 --target=${cross} -funwind-tables)
endforeach()
set(far -Wl,--section-start=.far=0x10000000)
stepped_program(aarch64_signed_libc aarch64-linux-gnu-gcc libc.c -O2 -mbranch-protection=standard)
stepped_program(aarch64_static_libc aarch64-linux-gnu-gcc libc.c -O2 -static -Wl,--no-warnings)
stepped_program(aarch64_signed_throws aarch64-linux-gnu-g++ throws.cc -O2 -mbranch-protection=standard)
stepped_program(aarch64_oddities aarch64-linux-gnu-gcc link_register.c -O2 -march=armv8-a+sve -mno-outline-atomics ${far})
stepped_program(riscv64_oddities riscv64-linux-gnu-gcc link_register.c -O2 ${far})
stepped_program(aarch64_lying aarch64-linux-gnu-gcc lying_aarch64.S)

unspool_test(verify APART unspool_audit
  SOURCES command_test.cc foreign_test.cc interpreter_test.cc comparison_test.cc workloads_test.cc)
add_dependencies(verify_test verify_programs)

if(NOT UNSPOOL_SANITIZE)
  set(sources ${PROJECT_SOURCE_DIR}/src/audit)
  add_library(trap_stepper MODULE trap_stepper.cc ${sources}/verify/comparison.cc ${sources}/verify/shadow_stack.cc
    $<TARGET_OBJECTS:unspool_core> $<TARGET_OBJECTS:unspool_${CMAKE_SYSTEM_PROCESSOR}>)
  unspool_configure(trap_stepper)
  target_compile_options(trap_stepper PRIVATE -O2)
  target_link_libraries(trap_stepper PRIVATE unspool_shared)
  target_link_options(trap_stepper PRIVATE -static-libstdc++ -static-libgcc
    LINKER:-z,now,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/trap_stepper.map)
  add_dependencies(verify_test trap_stepper)
endif()
