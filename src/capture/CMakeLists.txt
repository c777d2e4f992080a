unspool_layer(capture
  SOURCES child.cc collector.cc event_queue.cc perf_engine.cc perf_record.cc perf_refusal.cc perf_ring.cc recorder.cc
          stack_interner.cc target.cc
  USES unspool_process unspool_profile Threads::Threads)
