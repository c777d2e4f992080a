add_subdirectory(unwind)
add_subdirectory(library)

if(NOT UNSPOOL_TOOL)
  return()
endif()
if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/audit/verify/live_registers_${CMAKE_SYSTEM_PROCESSOR}.cc)
  message(FATAL_ERROR "Only the library builds for ${CMAKE_SYSTEM_PROCESSOR}: configure with -DUNSPOOL_TOOL=OFF. "
    "The unspool command runs on x86_64 and aarch64, and reads ${CMAKE_SYSTEM_PROCESSOR} files there.")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)

foreach(folder preload support binary target profile symbols sources collect store report agent audit cli)
  add_subdirectory(${folder})
endforeach()
