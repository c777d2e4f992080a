# What the signal engine preloads. The programs that get it have no sanitizer's runtime, so it is always built plain.
if(UNSPOOL_SANITIZE)
  include(ExternalProject)
  ExternalProject_Add(unspool_sampler
    SOURCE_DIR ${PROJECT_SOURCE_DIR}
    CMAKE_ARGS -DBUILD_TESTING=OFF --log-level=WARNING
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --parallel 1 --target unspool_sampler
    INSTALL_COMMAND ${CMAKE_COMMAND} -E copy_if_different libunspool-sampler.so ${PROJECT_BINARY_DIR}
    BUILD_ALWAYS ON)
  install(FILES ${PROJECT_BINARY_DIR}/libunspool-sampler.so DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool)
  return()
endif()

# The C driver links it, which leaves out the C++ runtime.
# Its constructors run before any other library's, so that a tracer misses no call of theirs, and that of sampling.cc
# last, so that it counts none of ours.
add_library(unspool_sampler MODULE
  mapping_records.cc child_environment.cc cpu_timer.cc exec_wrappers.cc gate_client.cc
  interrupted_call_${CMAKE_SYSTEM_PROCESSOR}.cc ../unwind/elf/program_kind.cc ring_writer.cc signal_stack.cc stack_copy.cc
  thread_wrappers.cc timer_signal.cc vfork_wrapper.cc waiting_wrappers.cc sampling.cc
  $<TARGET_OBJECTS:unspool_core> $<TARGET_OBJECTS:unspool_${CMAKE_SYSTEM_PROCESSOR}> $<TARGET_OBJECTS:unspool_library_objects>
  $<TARGET_OBJECTS:unspool_entry_points>)
unspool_configure_signal_safe(unspool_sampler)
target_include_directories(unspool_sampler PRIVATE ${PROJECT_SOURCE_DIR}/include)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/sampler_${CMAKE_SYSTEM_PROCESSOR}.map)
set_target_properties(unspool_sampler PROPERTIES
  OUTPUT_NAME unspool-sampler LINKER_LANGUAGE C LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${exports})
target_link_options(unspool_sampler PRIVATE
  LINKER:--version-script=${exports},--gc-sections,--eh-frame-hdr,--as-needed,-z,now,-z,defs,-z,initfirst)
install(TARGETS unspool_sampler DESTINATION ${CMAKE_INSTALL_LIBDIR}/unspool)
