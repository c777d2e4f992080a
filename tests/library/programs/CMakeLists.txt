add_custom_target(library_programs)

# Optimised whatever the build's type, bound lazily, and laid out by the linker that damage.c expects.
function(configure_program target)
  unspool_configure(${target})
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:C,CXX>:-O2 -fno-optimize-sibling-calls -U_FORTIFY_SOURCE>)
  target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
  target_link_options(${target} PRIVATE -fuse-ld=bfd LINKER:-z,lazy,-z,separate-code)
  add_dependencies(library_programs ${target})
endfunction()

function(hops target kind table frame_option)
  add_library(${target} ${kind} hops.c)
  configure_program(${target})
  target_compile_definitions(${target} PRIVATE HOPS=${table})
  target_compile_options(${target} PRIVATE ${frame_option})
  target_link_options(${target} PRIVATE ${ARGN})
endfunction()

hops(lean_hops STATIC lean_hops -fomit-frame-pointer)
hops(framed_hops STATIC framed_hops -fno-omit-frame-pointer)
hops(library_hops MODULE library_hops -fomit-frame-pointer LINKER:--build-id)
hops(bare_hops MODULE library_hops -fomit-frame-pointer LINKER:--build-id=none,--no-eh-frame-hdr)
hops(unindexed_hops SHARED unindexed_hops -fomit-frame-pointer LINKER:--no-eh-frame-hdr)

foreach(id sha1 none)
  foreach(frame 24 56)
    add_library(twin_${frame}_${id} MODULE twin_${CMAKE_SYSTEM_PROCESSOR}.S)
    configure_program(twin_${frame}_${id})
    set_target_properties(twin_${frame}_${id} PROPERTIES LINKER_LANGUAGE C)
    math(EXPR decoy "${frame} / 2 - 4")
    target_compile_definitions(twin_${frame}_${id} PRIVATE FRAME=${frame} DECOY=${decoy})
    target_link_options(twin_${frame}_${id} PRIVATE LINKER:--build-id=${id})
    if(CMAKE_CROSSCOMPILING)
      # qemu-user gives a freed address out again only if it is asked for.
      target_link_options(twin_${frame}_${id} PRIVATE LINKER:-Ttext-segment=0x2000000000)
    endif()
  endforeach()
endforeach()

add_library(library_routes STATIC route.c hops_${CMAKE_SYSTEM_PROCESSOR}.S)
configure_program(library_routes)
target_link_libraries(library_routes PUBLIC lean_hops framed_hops unindexed_hops ${CMAKE_DL_LIBS})
target_compile_definitions(library_routes PUBLIC PROGRAMS_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/"
  HOPS_LIBRARY="$<TARGET_FILE:library_hops>" BARE_HOPS_LIBRARY="$<TARGET_FILE:bare_hops>"
  SFRAME_HOPS_LIBRARY="${CMAKE_CURRENT_BINARY_DIR}/libsframe_hops.so")
add_dependencies(library_routes library_hops bare_hops)

# With .sframe and no .eh_frame. Only the GNU assembler writes SFrame, so these are built by plain commands.
set(gnu_compiler gcc)
if(CMAKE_CROSSCOMPILING)
  separate_arguments(gnu_compiler UNIX_COMMAND "${CMAKE_C_COMPILER} ${CMAKE_C_FLAGS}")
endif()

function(with_sframe_alone file source)
  add_custom_command(OUTPUT ${file}
    COMMAND ${gnu_compiler} -O2 -fno-optimize-sibling-calls -D_GNU_SOURCE -Wa,--gsframe -fuse-ld=bfd
            -Wl,--no-eh-frame-hdr ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${ARGN} -o ${file}
    COMMAND ${CMAKE_OBJCOPY} --remove-section=.eh_frame ${file}
    DEPENDS ${source} route.h
    VERBATIM)
  add_custom_target(local_${file} DEPENDS ${file})
  add_dependencies(library_programs local_${file})
endfunction()

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL riscv64)
  with_sframe_alone(libsframe_hops.so hops.c -shared -fPIC -DHOPS=library_hops -Wl,--build-id)
  add_dependencies(library_routes local_libsframe_hops.so)
endif()

# The rest are whole programs, which replace malloc, crash on purpose and measure their stack.
if(UNSPOOL_SANITIZE)
  return()
endif()

set(damaged stacks tables)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL riscv64)
  with_sframe_alone(sframe_path sframe_path.c -rdynamic -I${CMAKE_CURRENT_SOURCE_DIR}/../../../include
    $<TARGET_FILE:unspool::unspool> -Wl,-rpath,$<TARGET_FILE_DIR:unspool::unspool>)
  add_dependencies(local_sframe_path unspool::unspool)
  list(APPEND damaged sframe)
endif()

# With a run path that LD_LIBRARY_PATH overrides, so that a test can swap in another build of the library.
function(local_program name)
  add_executable(local_${name} ${ARGN})
  configure_program(local_${name})
  set_target_properties(local_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(local_${name} PRIVATE library_routes unspool::unspool)
  target_link_options(local_${name} PRIVATE -pthread LINKER:--enable-new-dtags,--as-needed)
endfunction()

local_program(crashes crashes.c)
local_program(crashes_unaware crashes.c)
target_compile_definitions(local_crashes_unaware PRIVATE PRELOADED)
local_program(named_stacks named_stacks.c)
local_program(damage damage.c)
local_program(first_call first_call.c tripwires.c)
local_program(storm storm.cc tripwires.c)
local_program(warm_walk warm_walk.c)
target_compile_definitions(local_storm PRIVATE
  FIRST_TWIN="$<TARGET_FILE:twin_24_sha1>" SECOND_TWIN="$<TARGET_FILE:twin_56_sha1>")

if(CMAKE_CROSSCOMPILING)
  set(trials 2000)
else()
  set(trials 100000)
  local_program(footprint footprint.c)
  local_program(stepping stepping.c)
  local_program(system_calls system_calls.c)

  # The tests link these in their own ways. Here they get the project's warnings.
  add_library(local_clients OBJECT catcher.cc client.c plugin_host.c reloader.c sframe_path.c unwind_client.cc)
  configure_program(local_clients)
  target_link_libraries(local_clients PRIVATE unspool::static)
endif()

foreach(part ${damaged})
  list(APPEND commands COMMAND local_damage ${part} unspool ${trials})
endforeach()
add_custom_target(damage_trials USES_TERMINAL ${commands})
