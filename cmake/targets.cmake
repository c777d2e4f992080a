# Gives a target the project's language level, include root and warnings.
function(unspool_configure target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 -Wundef>
    $<$<COMPILE_LANGUAGE:CXX>:-Wnon-virtual-dtor -Wold-style-cast -Wno-missing-field-initializers>
    $<$<BOOL:${UNSPOOL_WERROR}>:-Werror>)
endfunction()

# One folder of the tool, as the static library unspool_NAME.
function(unspool_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 LAYER "" "" "SOURCES;USES")
  add_library(unspool_${name} STATIC ${LAYER_SOURCES})
  unspool_configure(unspool_${name})
  target_link_libraries(unspool_${name} PUBLIC ${LAYER_USES})
endfunction()
