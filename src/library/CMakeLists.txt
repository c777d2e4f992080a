include(CMakePackageConfigHelpers)

add_library(unspool_library_objects OBJECT
  api.cc kernel_mappings.cc last_walk_pool.cc live_code.cc live_stack.cc loader.cc permanent_modules.cc
  unloadable_modules.cc workspace.cc ${CMAKE_SYSTEM_PROCESSOR}.S)
unspool_configure_signal_safe(unspool_library_objects)
target_include_directories(unspool_library_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)

# unspool_library(TARGET STATIC|SHARED FILE_NAME EXPORT_NAME). The C driver links it, which leaves out the C++ runtime.
function(unspool_library target kind file_name export_name)
  add_library(${target} ${kind} $<TARGET_OBJECTS:unspool_core> $<TARGET_OBJECTS:unspool_${CMAKE_SYSTEM_PROCESSOR}>
    $<TARGET_OBJECTS:unspool_library_objects>)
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
  install(TARGETS ${target} EXPORT unspool-targets)
endfunction()

unspool_library(unspool_shared SHARED unspool unspool)
unspool_library(unspool_static STATIC unspool static)
unspool_library(unspool_execinfo SHARED unspool-execinfo execinfo)
target_link_options(unspool_execinfo PRIVATE
  LINKER:--defsym=backtrace=unspool_backtrace,--defsym=unw_backtrace=unspool_backtrace)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/unspool TYPE INCLUDE)
install(EXPORT unspool-targets NAMESPACE unspool:: FILE unspool-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(unspool-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool-config-version.cmake DESTINATION ${package_folder})

# The paths are relative to the file itself, so that `cmake --install --prefix` and moving the tree both work.
file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(unspool.pc.in unspool.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/unspool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
