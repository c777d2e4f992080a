pkg_check_modules(BPF REQUIRED IMPORTED_TARGET GLOBAL libbpf)
find_program(BPF_CLANG NAMES clang clang-19 clang-16 clang-15 clang-14 REQUIRED)

# Compiles bpf/NAME.bpf.c into bpf_bytes.cc, which defines unspool::LAYER::bpf_object_bytes().
function(unspool_embed_bpf layer name)
  add_custom_command(
    OUTPUT bpf_bytes.cc
    COMMAND ${BPF_CLANG} -target bpf -O2 -g -Wall -Werror ${BPF_CFLAGS} -I${PROJECT_SOURCE_DIR}/src
            -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} --sysroot=${CMAKE_SYSROOT}/
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -fdebug-compilation-dir=. -MD -MF ${name}.d -MT bpf_bytes.cc
            -c ${CMAKE_CURRENT_SOURCE_DIR}/bpf/${name}.bpf.c -o ${name}.bpf.o
    COMMAND ${CMAKE_COMMAND} -DINPUT=${name}.bpf.o -DLAYER=${layer} -DOUTPUT=bpf_bytes.cc
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/bpf/embed.cmake
    DEPENDS bpf/${name}.bpf.c ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/bpf/embed.cmake
    DEPFILE ${name}.d
    COMMENT "Compiling and embedding the BPF program ${name}"
    VERBATIM)
endfunction()

unspool_embed_bpf(capture copy_stack)

unspool_layer(capture
  SOURCES call_ledger.cc child.cc collector.cc cpu_account.cc engine.cc event_queue.cc perf_record.cc recorder.cc running_processes.cc
          signal_delivery.cc stack_interner.cc stopped_thread.cc table_notes.cc target.cc thread_stacks.cc
          descendants.cc late_frames.cc thread_priority.cc unsampled_time.cc
          bpf/bpf_copier.cc bpf/bpf_object.cc ${CMAKE_CURRENT_BINARY_DIR}/bpf_bytes.cc
          perf/perf_attributes.cc perf/perf_engine.cc perf/perf_refusal.cc perf/perf_ring.cc
          perf/cgroup_ticks.cc perf/command_cgroup.cc perf/cpu_hotplug.cc perf/sample_relay.cc
          perf_data/byte_reader.cc perf_data/chain_converter.cc perf_data/chain_rewriter.cc perf_data/description.cc
          perf_data/event_list.cc perf_data/event_reader.cc perf_data/file.cc perf_data/file_writer.cc
          perf_data/importer.cc perf_data/record_stream.cc perf_data/recorded_host.cc perf_data/time_order.cc
          signal/sampler_file.cc signal/sampler_ring.cc signal/signal_engine.cc sampler/program_kind.cc
  USES unspool_process unspool_profile PkgConfig::BPF PkgConfig::ZSTD Threads::Threads)

add_subdirectory(sampler)
add_dependencies(unspool_capture unspool_sampler)
file(RELATIVE_PATH sampler_from_tool ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/unspool)
set_source_files_properties(signal/sampler_file.cc PROPERTIES COMPILE_DEFINITIONS
  "UNSPOOL_SAMPLER_NAME=\"libunspool-sampler.so\";UNSPOOL_SAMPLER_FOLDER=\"${sampler_from_tool}\"")
