# Programs with known call paths, for the tool to profile. How each is compiled and linked is the point of its test, so
# they are built by plain commands that the build's own compiler and flags cannot reach.
add_custom_target(unspool_programs ALL)

# program(NAME [COMPILER gcc] SOURCES... [FLAGS...] [LIBRARY another program] [OBJCOPY option...])
function(program name)
  cmake_parse_arguments(PARSE_ARGV 1 PROGRAM "" "COMPILER;LIBRARY" "SOURCES;FLAGS;OBJCOPY")
  if(NOT PROGRAM_COMPILER)
    set(PROGRAM_COMPILER gcc)
  endif()
  if(PROGRAM_OBJCOPY)
    set(rewrite COMMAND objcopy ${PROGRAM_OBJCOPY} ${name})
  endif()
  if(PROGRAM_LIBRARY)
    set(library ${CMAKE_CURRENT_BINARY_DIR}/${PROGRAM_LIBRARY})
  endif()
  list(TRANSFORM PROGRAM_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  add_custom_command(OUTPUT ${name}
    COMMAND ${PROGRAM_COMPILER} -O2 -fno-optimize-sibling-calls -D_GNU_SOURCE -Wall -Wextra ${PROGRAM_FLAGS}
            ${PROGRAM_SOURCES} ${library} -o ${name}
    ${rewrite}
    DEPENDS ${PROGRAM_SOURCES} ${library} burn.h
    VERBATIM)
  target_sources(unspool_programs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()

program(shapes SOURCES shapes.c shapes_x86_64.S burn.c FLAGS -fno-plt)
program(depths SOURCES depths.c burn.c FLAGS -pthread -fno-plt)
program(threads SOURCES threads.c burn.c FLAGS -pthread)
program(family SOURCES family.c burn.c FLAGS -no-pie)
program(services SOURCES services.c burn.c FLAGS -fno-plt)
program(mangled SOURCES mangled.cc burn.c FLAGS -fno-exceptions)
program(refuse_perf SOURCES refuse_perf.c)
program(no_stops.so SOURCES no_stops.c FLAGS -shared -fPIC)
program(habits SOURCES habits.c burn.c FLAGS -pthread)
program(awkward SOURCES awkward.c burn.c FLAGS -pthread -fno-stack-clash-protection)
program(launcher SOURCES launcher.c)
program(sensitive SOURCES sensitive.c burn.c FLAGS -pthread)
program(raw_transfers SOURCES raw_transfers.c FLAGS -pthread)
program(confined SOURCES confined.c burn.c FLAGS -pthread)
program(thrown_past COMPILER g++ SOURCES thrown_past.cc FLAGS -foptimize-sibling-calls)
program(dropped COMPILER clang SOURCES dropped.c FLAGS -g)
program(dropped_bare COMPILER clang SOURCES dropped.c)
program(guessed SOURCES guessed.c)
program(many_threads SOURCES many_threads.c FLAGS -pthread)
program(mended_fault SOURCES mended_fault.c)
program(paced SOURCES paced.c FLAGS -pthread)
program(waiting SOURCES waiting.c FLAGS -pthread -fno-omit-frame-pointer)
program(daemon SOURCES daemon.c burn.c)
program(abyss SOURCES abyss.c burn.c FLAGS -pthread)

program(lifetime_static COMPILER musl-gcc SOURCES lifetime.c burn.c FLAGS -static)
program(lifetime_shared COMPILER musl-gcc SOURCES lifetime.c burn.c FLAGS -fno-plt)
program(big_numbers SOURCES big_numbers.c burn.c FLAGS -fno-plt -Wl,--no-as-needed -lgmp)
program(pictures SOURCES pictures.c burn.c FLAGS -fno-plt -Wl,--no-as-needed -ljpeg)

program(branches SOURCES branches.c burn.c)
program(branches_nohdr SOURCES branches.c burn.c FLAGS -Wl,--no-eh-frame-hdr)

program(plugins SOURCES plugins.c burn.c)
program(first_plugin.so SOURCES plugin.c FLAGS -shared -fPIC)
program(second_plugin.so SOURCES plugin.c FLAGS -shared -fPIC -DNAME=second_plugin -DFRAME_SIZE=400)

program(tiny_gcc SOURCES tiny.c burn.c)
program(tiny_clang COMPILER clang SOURCES tiny.c burn.c)
program(tiny_fp SOURCES tiny.c burn.c FLAGS -fno-omit-frame-pointer)
program(tiny_O0 SOURCES tiny.c burn.c FLAGS -O0)
program(long_calls SOURCES long_calls.c burn.c FLAGS -fno-omit-frame-pointer)
program(record_deferred SOURCES record_deferred.c)

set(chain SOURCES chain.c burn.c FLAGS)
program(plt_library.so SOURCES plt_library.c FLAGS -shared -fPIC)
foreach(linker bfd gold lld mold)
  program(plt_${linker} SOURCES plt.c burn.c LIBRARY plt_library.so FLAGS -fuse-ld=${linker} -Wl,-z,lazy)
  program(${linker}_pie ${chain} -fuse-ld=${linker} -fPIE -pie)
  program(${linker}_fixed ${chain} -fuse-ld=${linker} -no-pie)
  program(${linker}_static ${chain} -fuse-ld=${linker} -static)
endforeach()
program(framed SOURCES framed.c burn.c LIBRARY plt_library.so FLAGS -fno-omit-frame-pointer -Wl,-z,now)
program(plt_ibt SOURCES plt.c burn.c LIBRARY plt_library.so FLAGS -fcf-protection -Wl,-z,lazy,-z,ibtplt)

program(chain ${chain})
program(static_pie ${chain} -fPIE -static-pie)
program(musl_static COMPILER musl-gcc ${chain} -static)
program(musl_dynamic COMPILER musl-gcc ${chain})
program(exported ${chain} -rdynamic)
program(no_build_id ${chain} -Wl,--build-id=none)
program(no_hdr ${chain} -Wl,--no-eh-frame-hdr)

program(joined_code ${chain} -Wl,-z,noseparate-code)
program(huge_pages ${chain} -Wl,-z,max-page-size=0x200000)
program(lld_huge_pages ${chain} -fuse-ld=lld -Wl,-z,max-page-size=0x200000)
program(no_rosegment ${chain} -fuse-ld=lld -Wl,--no-rosegment)
program(high_base ${chain} -fuse-ld=lld -Wl,--image-base=0x7000000)
program(distant_text ${chain} -Wl,--section-start=.text=0x900000)

set(debug_frame ${chain} -g -fno-asynchronous-unwind-tables)
program(debug_plain ${debug_frame})
program(debug_clang COMPILER clang ${debug_frame} -fno-unwind-tables)
program(debug_zlib ${debug_frame} OBJCOPY --compress-debug-sections=zlib)
program(debug_zstd ${debug_frame} OBJCOPY --compress-debug-sections=zstd)

program(sframe_both ${chain} -Wa,--gsframe)
foreach(linker bfd gold lld mold)
  program(sframe_${linker} ${chain} -Wa,--gsframe -fuse-ld=${linker} -fno-plt -Wl,--no-eh-frame-hdr
    OBJCOPY --remove-section=.eh_frame)
endforeach()
program(sframe_start SOURCES sframe_start_x86_64.S chain.c burn.c FLAGS -Wa,--gsframe,--no-warn -nostartfiles -fno-plt
  -Wl,--no-eh-frame-hdr OBJCOPY --remove-section=.eh_frame)

set(narrow SOURCES narrow.c FLAGS -m32 -nostdlib -fno-builtin -Wl,-z,now,--no-as-needed /usr/lib32/libc.so.6)
program(narrow ${narrow} -g -gz -DSIGNALS)
program(narrow_fp ${narrow} -O0 -fno-pie -no-pie)
program(elsewhere SOURCES elsewhere.c burn.c FLAGS -fno-plt -shared-libgcc)
program(packed.so SOURCES packed.c FLAGS -shared -fPIC -nostdlib -Wl,-e,unpacked)

# go_program(NAME CGO LINKER_FLAGS)
function(go_program name cgo flags)
  file(GLOB sources CONFIGURE_DEPENDS go_paths/*)
  add_custom_command(OUTPUT ${name}
    COMMAND ${CMAKE_COMMAND} -E env CC=gcc CGO_ENABLED=${cgo} GOFLAGS= GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go_cache
            GOPATH=${CMAKE_CURRENT_BINARY_DIR}/go_path
            go build -buildvcs=false -ldflags=${flags} -o ${CMAKE_CURRENT_BINARY_DIR}/${name}
    COMMAND ${CMAKE_COMMAND} -E touch ${CMAKE_CURRENT_BINARY_DIR}/${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/go_paths DEPENDS ${sources} VERBATIM)
  target_sources(unspool_programs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()

go_program(go_stripped 0 "-s -w")
go_program(go_pie 0 "-s -w -buildmode=pie")
go_program(go_cgo 1 "")

set(self_recording SOURCES tiny.c burn.c self_recorder.c FLAGS -static)
program(recording_aarch64 COMPILER aarch64-linux-gnu-gcc ${self_recording} -mbranch-protection=standard)
program(recording_riscv64 COMPILER riscv64-linux-gnu-gcc ${self_recording})
program(recording_riscv64_fp COMPILER riscv64-linux-gnu-gcc ${self_recording}
        -fno-omit-frame-pointer -fasynchronous-unwind-tables)

program(traced COMPILER g++ SOURCES traced.cc FLAGS -g -foptimize-sibling-calls -pthread)
program(older_uprobes.so SOURCES older_uprobes.c FLAGS -shared -fPIC)
program(slow_calls SOURCES slow_calls.c burn.c FLAGS -pthread)
program(odd_names SOURCES odd_names.cc odd_names_twin.c FLAGS -g -fno-exceptions -fipa-cp-clone)
program(thread_orders SOURCES thread_orders.c burn.c FLAGS -pthread)
set(call_shapes SOURCES call_shapes.c FLAGS -foptimize-sibling-calls -pthread)
program(call_shapes ${call_shapes})
program(call_shapes_leak ${call_shapes} -fsanitize=leak)
program(call_shapes_address ${call_shapes} -fsanitize=address)
program(call_shapes_static ${call_shapes} -static -Ddlopen=absent -Wl,--defsym=absent=0)

program(heap_shapes COMPILER g++ SOURCES heap_shapes.cc FLAGS -fno-builtin -pthread -Wl,-z,now)
program(own_api SOURCES own_api.c FLAGS -fno-builtin)
program(heap_host SOURCES heap_host.c)
program(first_leak.so COMPILER g++ SOURCES heap_plugin.cc FLAGS -shared -fPIC)
program(other_leak.so COMPILER g++ SOURCES heap_plugin.cc FLAGS -shared -fPIC -DNAME=other_leak -DSIZE=2222)
program(occurrences SOURCES occurrences.c)
program(contended COMPILER g++ SOURCES contended.cc FLAGS -foptimize-sibling-calls -pthread)
find_program(RUSTC rustc HINTS /usr/bin REQUIRED)
add_custom_command(OUTPUT contended_rust
  COMMAND ${RUSTC} -O --edition 2021 ${CMAKE_CURRENT_SOURCE_DIR}/contended.rs -o contended_rust
  DEPENDS contended.rs VERBATIM)
target_sources(unspool_programs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/contended_rust)
