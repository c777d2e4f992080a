unspool_test(capture SOURCES events_test.cc perf_record_test.cc USES unspool_capture)
