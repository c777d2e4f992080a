# Gives a target the project's language level, include root and warnings.
function(unspool_configure target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wundef>
    $<$<COMPILE_LANGUAGE:CXX>:-Wnon-virtual-dtor -Wold-style-cast -Wno-missing-field-initializers>
    $<$<BOOL:${UNSPOOL_WERROR}>:-Werror>)
endfunction()

# For code that runs in signal handlers. It is always optimised, because the bound on its stack depends on that, and it
# calls libc through the global offset table, which is never bound lazily. Vectorised copies of its small
# structs would stall on the narrow stores just before them.
function(unspool_configure_signal_safe target)
  unspool_configure(${target})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
    -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt -fasynchronous-unwind-tables -ffunction-sections
    -fno-tree-vectorize -U_GLIBCXX_ASSERTIONS>)
  # A unique symbol cannot be made local to the static shim.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    # libgcc's atomic functions would bring a constructor with them.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-mno-outline-atomics>)
  endif()
endfunction()

# Most of the time to compile a file of the tool goes on the standard library and its templates. So that is precompiled,
# and the files of a folder are compiled together, and their local names must differ.
function(unspool_share_compilation target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${UNSPOOL_UNITY} UNITY_BUILD_MODE GROUP)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  if(target STREQUAL unspool_support)
    target_precompile_headers(${target} PRIVATE <fmt/format.h> <algorithm> <array> <deque> <filesystem> <functional> <map>
      <memory> <optional> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>)
  elseif(TARGET unspool_support)
    target_precompile_headers(${target} REUSE_FROM unspool_support)
  endif()
endfunction()

# The current folder's sources, without those that are named after another processor.
function(unspool_list_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  set(others x86_64 aarch64 riscv64)
  list(REMOVE_ITEM others ${CMAKE_SYSTEM_PROCESSOR})
  list(JOIN others | others)
  list(FILTER sources EXCLUDE REGEX "_(${others})\\.cc$")
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# unspool_folder(NAME LIBRARY...): the current folder of the tool, as the static library unspool_NAME.
function(unspool_folder name)
  unspool_list_sources(sources)
  add_library(unspool_${name} STATIC ${sources})
  unspool_configure(unspool_${name})
  unspool_share_compilation(unspool_${name})
  target_link_libraries(unspool_${name} PUBLIC ${ARGN})
endfunction()
