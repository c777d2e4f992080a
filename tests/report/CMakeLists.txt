find_package(nlohmann_json REQUIRED)

unspool_test(report SOURCES calls_test.cc formats_test.cc page_test.cc terminal_reports_test.cc USES unspool_report nlohmann_json::nlohmann_json)
add_dependencies(report_test unspool_tool)
