unspool_test(capture
  SOURCES events_test.cc overload_test.cc perf_record_test.cc sampler_ring_test.cc signal_delivery_test.cc
          ${PROJECT_SOURCE_DIR}/src/capture/sampler/ring_writer.cc
  USES unspool_capture unspool_static)
