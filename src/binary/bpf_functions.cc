#include "binary/bpf_functions.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "support/file.h"

namespace unspool::binary {
namespace {

// The kernel refuses a request whose unused bytes are not zero, and an initializer clears only a union's first member.
bpf_attr empty_bpf_request() {
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  return request;
}

int call_bpf(bpf_cmd command, bpf_attr& request) {
  return static_cast<int>(syscall(SYS_bpf, command, &request, sizeof request));
}

void add_functions_of_program(uint32_t id, FunctionSizes& functions) {
  constexpr uint32_t most_functions = 256;  // BPF_MAX_SUBPROGS
  bpf_attr request = empty_bpf_request();
  request.prog_id = id;
  const Descriptor program(call_bpf(BPF_PROG_GET_FD_BY_ID, request));
  if (!program) return;

  std::array<uint64_t, most_functions> starts = {};
  std::array<uint32_t, most_functions> sizes = {};
  bpf_prog_info info = {};
  info.nr_jited_ksyms = info.nr_jited_func_lens = most_functions;
  info.jited_ksyms = reinterpret_cast<uint64_t>(starts.data());
  info.jited_func_lens = reinterpret_cast<uint64_t>(sizes.data());
  request = empty_bpf_request();
  request.info.bpf_fd = program.get();
  request.info.info_len = sizeof info;
  request.info.info = reinterpret_cast<uint64_t>(&info);
  if (call_bpf(BPF_OBJ_GET_INFO_BY_FD, request) != 0) return;
  for (uint32_t i = 0; i < std::min(info.nr_jited_ksyms, most_functions); ++i) functions[starts[i]] = sizes[i];
}

}  // namespace

FunctionSizes read_bpf_function_sizes() {
  FunctionSizes functions;
  for (bpf_attr request = empty_bpf_request(); call_bpf(BPF_PROG_GET_NEXT_ID, request) == 0;
       request.start_id = request.next_id)
    add_functions_of_program(request.next_id, functions);
  return functions;
}

}  // namespace unspool::binary
