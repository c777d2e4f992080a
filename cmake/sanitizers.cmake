# Builds everything with the sanitizers that UNSPOOL_SANITIZE names. The first finding ends the program.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "Sanitizers and fuzzers need clang: run scripts/sanitize or scripts/fuzz")
endif()

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS")
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${UNSPOOL_SANITIZE}$<SEMICOLON>-fno-sanitize-recover=all>)
add_link_options(-fsanitize=${UNSPOOL_SANITIZE})
if(UNSPOOL_FUZZ)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link>)
endif()
