find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

add_executable(backtrace_bench backtrace/main.cc)
unspool_configure(backtrace_bench)
set_target_properties(backtrace_bench PROPERTIES ENABLE_EXPORTS ON)
target_compile_options(backtrace_bench PRIVATE -fno-omit-frame-pointer)
target_link_libraries(backtrace_bench PRIVATE unspool::unspool fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

# One object serves both the program and the library that it dlopens.
function(add_call_graph name flag)
  add_library(${name}_code OBJECT backtrace/call_graph.c)
  set_target_properties(${name}_code PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${name}_code PRIVATE -O2 ${flag})
  target_compile_definitions(${name}_code PRIVATE GRAPH=graph_${name})
  add_library(${name} MODULE $<TARGET_OBJECTS:${name}_code>)
  string(TOUPPER ${name} upper)
  target_sources(backtrace_bench PRIVATE $<TARGET_OBJECTS:${name}_code>)
  target_compile_definitions(backtrace_bench PRIVATE LIBRARY_${upper}="$<TARGET_FILE:${name}>")
  add_dependencies(backtrace_bench ${name})
endfunction()

add_call_graph(as_shipped -fomit-frame-pointer)
add_call_graph(with_frame_pointers -fno-omit-frame-pointer)

add_library(without_build_id MODULE $<TARGET_OBJECTS:as_shipped_code>)
target_link_options(without_build_id PRIVATE LINKER:--build-id=none)
target_compile_definitions(backtrace_bench PRIVATE LIBRARY_WITHOUT_BUILD_ID="$<TARGET_FILE:without_build_id>")
add_dependencies(backtrace_bench without_build_id)

add_library(at_malloc MODULE backtrace/at_malloc.c)
unspool_configure(at_malloc)
target_link_libraries(at_malloc PRIVATE unspool::unspool ${CMAKE_DL_LIBS})

if(TARGET unspool_agent)
  add_executable(fleet_load workloads/fleet_load.cc)
  unspool_configure(fleet_load)
  target_link_libraries(fleet_load PRIVATE unspool_agent)
endif()
