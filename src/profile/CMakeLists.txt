find_library(RE2_LIBRARY re2 REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

unspool_folder(profile unspool_support ${RE2_LIBRARY})
target_include_directories(unspool_profile SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
