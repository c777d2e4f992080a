find_library(RE2_LIBRARY re2 REQUIRED)

unspool_folder(profile unspool_support ${RE2_LIBRARY})
