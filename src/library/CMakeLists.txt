# What libunspool and the shim share. Each adds its own entry points.
add_library(unspool_library_objects OBJECT
  contexts.cc declared_stacks.cc kernel_mappings.cc live_code.cc live_stack.cc loader.cc permanent_modules.cc
  range_map.cc registered_tables.cc unloadable_modules.cc walks.cc workspace.cc)
add_library(unspool_entry_points OBJECT api.cc ${CMAKE_SYSTEM_PROCESSOR}.S)
add_library(unspool_shim_objects OBJECT
  shim/exports.cc shim/register_frame.cc shim/replaced_accessor.cc shim/unwind_backtrace.cc ${CMAKE_SYSTEM_PROCESSOR}.S)
target_compile_definitions(unspool_shim_objects PRIVATE UNSPOOL_SHIM)
add_library(unspool_crash_objects OBJECT
  crash/alternate_stack.cc crash/handler.cc crash/other_thread.cc crash/output.cc crash/report.cc crash/scratch.cc
  crash/signal_names.cc crash/symbol_file.cc crash/symbolizer.cc)
add_library(unspool_crash_preload_objects OBJECT crash_preload/dispositions.cc crash_preload/thread_stacks.cc)
foreach(target unspool_library_objects unspool_entry_points unspool_shim_objects unspool_crash_objects
    unspool_crash_preload_objects)
  unspool_configure_signal_safe(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
endforeach()
set(shared_objects $<TARGET_OBJECTS:unspool_core> $<TARGET_OBJECTS:unspool_${CMAKE_SYSTEM_PROCESSOR}>
  $<TARGET_OBJECTS:unspool_library_objects>)
set(api_objects ${shared_objects} $<TARGET_OBJECTS:unspool_entry_points> $<TARGET_OBJECTS:unspool_crash_objects>)
set(shim_objects ${shared_objects} $<TARGET_OBJECTS:unspool_shim_objects>)

# unspool_library(TARGET STATIC|SHARED FILE_NAME EXPORT_NAME OBJECT...). The C driver links it, which leaves out the C++
# runtime.
function(unspool_library target kind file_name export_name)
  add_library(${target} ${kind} ${ARGN})
  add_library(unspool::${export_name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${file_name} EXPORT_NAME ${export_name} LINKER_LANGUAGE C
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(kind STREQUAL SHARED)
    # Clang lacks the noplt attribute, with which the header keeps a first call clear of lazy binding.
    target_compile_options(${target} INTERFACE
      $<$<COMPILE_LANG_AND_ID:C,Clang>:-fno-plt>
      $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fno-plt>)
    set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${file_name}.map)
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${exports},--gc-sections,--eh-frame-hdr,--as-needed,-z,now,-z,nodelete)
  endif()
endfunction()

unspool_library(unspool_shared SHARED unspool unspool ${api_objects})
unspool_library(unspool_static STATIC unspool static ${api_objects})
unspool_library(unspool_execinfo SHARED unspool-execinfo execinfo ${shim_objects})
unspool_library(unspool_crash SHARED unspool-crash crash ${api_objects} $<TARGET_OBJECTS:unspool_crash_preload_objects>)
target_link_libraries(unspool_crash PRIVATE ${CMAKE_DL_LIBS} -pthread)

# An archive has no version script, so the static shim is one object in which all other symbols are local.
file(STRINGS unspool-execinfo.map replaced REGEX "^ +[A-Za-z_]+;$")
string(REGEX MATCHALL "[A-Za-z_]+" replaced "${replaced}")
list(TRANSFORM replaced PREPEND --keep-global-symbol=)
add_custom_command(OUTPUT execinfo.o
  COMMAND ${CMAKE_LINKER} -r -o execinfo.o ${shim_objects}
  COMMAND ${CMAKE_OBJCOPY} --remove-section=.group ${replaced} execinfo.o
  DEPENDS unspool_core unspool_${CMAKE_SYSTEM_PROCESSOR} unspool_library_objects unspool_shim_objects ${shim_objects}
    unspool-execinfo.map
  COMMAND_EXPAND_LISTS VERBATIM)
unspool_library(unspool_execinfo_static STATIC unspool-execinfo execinfo_static execinfo.o)
target_link_libraries(unspool_execinfo PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(unspool_execinfo_static INTERFACE ${CMAKE_DL_LIBS})

if(NOT UNSPOOL_INSTALL)
  # Then only what the enclosing project links is built.
  set_target_properties(unspool_core unspool_library_objects unspool_entry_points unspool_shim_objects unspool_shared
    unspool_static unspool_execinfo unspool_execinfo_static unspool_crash_objects unspool_crash_preload_objects
    unspool_crash PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

include(CMakePackageConfigHelpers)
install(TARGETS unspool_shared unspool_static unspool_execinfo unspool_execinfo_static unspool_crash
  EXPORT unspool-targets)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/unspool TYPE INCLUDE)
install(EXPORT unspool-targets NAMESPACE unspool:: FILE unspool-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(unspool-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool-config-version.cmake DESTINATION ${package_folder})

# The paths are relative to the file itself, so that `cmake --install --prefix` and moving the tree both work.
file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(unspool.pc.in unspool.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
