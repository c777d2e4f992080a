# What commands are started with. Those have no sanitizer's runtime, so these libraries are always built plain.
if(UNSPOOL_SANITIZE)
  include(ExternalProject)
  set(libraries libunspool-sampler.so libunspool-heap.so)
  ExternalProject_Add(unspool_preloads
    SOURCE_DIR ${PROJECT_SOURCE_DIR}
    CMAKE_ARGS -DBUILD_TESTING=OFF --log-level=WARNING
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --parallel 1 --target unspool_preloads
    INSTALL_COMMAND ${CMAKE_COMMAND} -E copy_if_different ${libraries} ${PROJECT_BINARY_DIR}
    BUILD_ALWAYS ON)
  list(TRANSFORM libraries PREPEND ${PROJECT_BINARY_DIR}/)
  install(FILES ${libraries} DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool)
  return()
endif()

add_library(unspool_preload_objects OBJECT
  child_environment.cc exec_wrappers.cc fault_handler.cc filter_check.cc mapping_records.cc process.cc
  ../unwind/elf/program_kind.cc python_frames.cc ring_writer.cc seccomp.cc)
unspool_configure_signal_safe(unspool_preload_objects)
target_include_directories(unspool_preload_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_custom_target(unspool_preloads)

# unspool_preload(NAME EXPORTS SOURCE...). The C driver links it, which leaves out the C++ runtime.
# Its constructors run before any other library's, so that no call of theirs is missed, and that of its last source
# last, so that none of ours is counted.
function(unspool_preload name exports)
  set(target unspool_${name})
  add_library(${target} MODULE $<TARGET_OBJECTS:unspool_preload_objects> ${ARGN}
    $<TARGET_OBJECTS:unspool_core> $<TARGET_OBJECTS:unspool_${CMAKE_SYSTEM_PROCESSOR}>
    $<TARGET_OBJECTS:unspool_library_objects> $<TARGET_OBJECTS:unspool_entry_points>)
  unspool_configure_signal_safe(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME unspool-${name} LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${exports},--gc-sections,--eh-frame-hdr,--as-needed,-z,now,-z,defs,-z,initfirst
    LINKER:--wrap=unspool_local_syscall)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} -pthread)
  install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool)
  add_dependencies(unspool_preloads ${target})
endfunction()

unspool_preload(sampler sampler_${CMAKE_SYSTEM_PROCESSOR}.map
  cpu_timer.cc gate_client.cc interrupted_call_${CMAKE_SYSTEM_PROCESSOR}.cc signal_stack.cc stack_copy.cc
  thread_wrappers.cc timer_signal.cc vfork_wrapper.cc waiting_wrappers.cc sampling.cc)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(unspool_sampler PRIVATE short_transfer.cc)
  set_source_files_properties(seccomp.cc short_transfer.cc PROPERTIES COMPILE_OPTIONS "-mno-sse;-mno-mmx")
endif()

unspool_preload(heap heap/heap.map
  heap/allocator_wrappers.cc heap/call_writer.cc heap/mapping_wrappers.cc heap/sampling.cc)
# It takes the addresses of its own wrappers, and writes to the page that holds its symbols.
target_link_options(unspool_heap PRIVATE LINKER:-Bsymbolic-functions,-z,separate-code)
# The allocators of sanitizers follow frame pointers through the wrappers.
target_compile_options(unspool_heap PRIVATE -fno-omit-frame-pointer)
