# Inlines the style sheets and scripts of page.html, and writes the result to OUTPUT as the constants of report/page/page.h.

file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)

string(REGEX MATCHALL "[a-z_]+\\.css" sheets "${page}")
foreach(name ${sheets})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${name} style)
  string(REPLACE "<link rel=\"stylesheet\" href=\"${name}\">" "<style>\n${style}</style>" page "${page}")
endforeach()

string(REGEX MATCHALL "[a-z_]+\\.js\"" scripts "${page}")
foreach(quoted ${scripts})
  string(REPLACE "\"" "" name ${quoted})
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${name} script)
  string(REPLACE "<script src=\"${name}\">" "<script>\n${script}" page "${page}")
endforeach()

string(REPLACE "@PROFILE@" ")page\";\nconst std::string_view page_after_profile = R\"page(" page "${page}")
file(WRITE ${OUTPUT} "#include \"report/page/page.h\"

namespace unspool::report {
const std::string_view page_before_profile = R\"page(${page})page\";
}
")
