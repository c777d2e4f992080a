# Usage: cmake -DINPUT=copy_stack.bpf.o -DNAMESPACE=unspool::sources -DOUTPUT=bpf_bytes.cc -P embed.cmake
file(READ ${INPUT} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE ${OUTPUT} "#include <cstdint>
#include <span>
namespace ${NAMESPACE} {
alignas(8) static const uint8_t bytes[] = {${bytes}};
std::span<const uint8_t> bpf_object_bytes() { return bytes; }
}
")
