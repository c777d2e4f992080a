#include "sources/core/core_file.h"

#include <elf.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "support/failure.h"
#include "support/numbers.h"
#include "support/text.h"
#include "unwind/arch/architectures.h"

namespace unspool::sources::core {
namespace {

constexpr uint64_t most_segments = 1 << 19;
constexpr uint64_t most_notes = 1 << 20;
constexpr uint64_t most_threads = 1 << 16;
constexpr uint64_t most_files = 1 << 18;
constexpr uint64_t largest_file_note = 16 << 20;
constexpr uint64_t longest_path = 4096;

template <class Value>
Value field(const Region& note, uint64_t offset) {
  Value value = {};
  note.read(offset, value);
  return value;
}

std::string_view text_of(const Region& bytes) { return {reinterpret_cast<const char*>(bytes.data), bytes.size}; }

std::string text_field(const Region& note, uint64_t offset, uint64_t size) {
  std::string_view text = text_of(note.from(offset, size));
  text = take_until(text, '\0');
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

// Of ranges that overlap, one stays.
template <class Range>
void sort_and_separate(std::vector<Range>& ranges) {
  std::ranges::sort(ranges, {}, &Range::start);
  size_t kept = 0;
  for (Range& range : ranges) {
    if (range.start < range.end && (kept == 0 || ranges[kept - 1].end <= range.start)) std::swap(ranges[kept++], range);
  }
  ranges.resize(kept);
}

// The offsets in notes are those of the kernel's 64-bit structs, which all three architectures share.
class Parser {
 public:
  explicit Parser(const CoreBytes& bytes) : bytes_(bytes) {}

  CoreFile parse() {
    const Elf64_Ehdr header = read_header();
    const uint64_t count = count_segments(header);
    require_at_most(count, most_segments, "segments");
    for (uint64_t i = 0; i < count; ++i) {
      Elf64_Phdr segment;
      if (header.e_phoff > bytes_.size() || !bytes_.read_value(header.e_phoff + i * sizeof segment, segment))
        throw Failure("'{}' is truncated within its list of segments", bytes_.path());
      add_segment(segment);
    }
    if (core_.threads.empty() && core_.whole_size > bytes_.size())
      throw Failure("'{}' is truncated before the registers of any thread; gcore writes those last", bytes_.path());
    if (core_.threads.empty()) fail_as_damaged("it has no thread's registers");
    sort_and_separate(core_.segments);
    sort_and_separate(core_.files);
    if (core_.pid == 0) core_.pid = core_.threads[0].tid;
    return std::move(core_);
  }

 private:
  [[noreturn]] void fail_as_damaged(const char* reason) const {
    throw Failure("'{}' is damaged: {}", bytes_.path(), reason);
  }

  void require_at_most(uint64_t count, uint64_t most, const char* things) const {
    if (count > most) throw Failure("'{}' has more than {} {}, the limit", bytes_.path(), with_commas(most), things);
  }

  Elf64_Ehdr read_header() {
    Elf64_Ehdr header = {};
    const bool is_whole = bytes_.read_value(0, header);
    if (bytes_.size() == 0) throw Failure("'{}' is empty", bytes_.path());
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) throw Failure("'{}' is not a core file", bytes_.path());
    if (!is_whole) throw Failure("'{}' is truncated within its header", bytes_.path());
    const bool is_little_endian = header.e_ident[EI_DATA] == ELFDATA2LSB;
    if (is_little_endian && header.e_type != ET_CORE)
      throw Failure("'{}' is an ELF file, but not a core; name the core alone, without its program", bytes_.path());
    const auto count_registers = [&]<class Arch>(Arch) { register_count_ = Arch::kernel_register_count; };
    if (!is_little_endian || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !visit_architecture(header.e_machine, count_registers))
      throw Failure("'{}' is not of a 64-bit process on x86-64, AArch64 or RISC-V", bytes_.path());
    if (header.e_phentsize != sizeof(Elf64_Phdr)) fail_as_damaged("its segments have the wrong size");
    core_.machine = header.e_machine;
    return header;
  }

  uint64_t count_segments(const Elf64_Ehdr& header) const {
    if (header.e_phnum != PN_XNUM) return header.e_phnum;
    if (Elf64_Shdr first; header.e_shoff != 0 && bytes_.read_value(header.e_shoff, first)) return first.sh_info;
    // The kernel writes the count last. Its first segment, the notes, starts right after the list.
    Elf64_Phdr notes;
    if (!bytes_.read_value(header.e_phoff, notes) || notes.p_type != PT_NOTE || notes.p_offset < header.e_phoff)
      fail_as_damaged("the number of its segments is missing");
    return (notes.p_offset - header.e_phoff) / sizeof notes;
  }

  void add_segment(const Elf64_Phdr& segment) {
    if (segment.p_type != PT_LOAD && segment.p_type != PT_NOTE) return;
    if (segment.p_offset > INT64_MAX || segment.p_filesz > INT64_MAX)
      fail_as_damaged("a segment lies outside any file");
    if (segment.p_filesz != 0) core_.whole_size = std::max(core_.whole_size, segment.p_offset + segment.p_filesz);
    if (segment.p_type == PT_NOTE) {
      core_.has_all_notes &= read_notes(segment.p_offset, segment.p_offset + segment.p_filesz);
    } else {
      core_.segments.push_back({segment.p_vaddr, segment.p_vaddr + segment.p_memsz, segment.p_offset,
                                std::min(segment.p_filesz, segment.p_memsz), segment.p_flags});
    }
  }

  // False if they are cut or damaged.
  bool read_notes(uint64_t at, uint64_t end) {
    const auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
    while (at + sizeof(Elf64_Nhdr) <= end) {
      require_at_most(++note_count_, most_notes, "notes");
      Elf64_Nhdr header;
      if (!bytes_.read_value(at, header)) return false;
      const uint64_t start = at + sizeof header + padded(header.n_namesz);
      if (start + header.n_descsz > std::min(end, bytes_.size())) return false;
      std::array<uint8_t, 8> owner = {};
      bytes_.read(at + sizeof header, std::span(owner).first(std::min<size_t>(header.n_namesz, owner.size())));
      add_note(text_field({owner.data(), owner.size()}, 0, owner.size()), header, start);
      at = start + padded(header.n_descsz);
    }
    return true;
  }

  void add_note(const std::string& owner, const Elf64_Nhdr& header, uint64_t start) {
    core_.is_from_debugger |= owner == "GDB";
    if (owner != "CORE" && owner != "LINUX") return;
    std::array<uint8_t, 1024> head;
    const Region note = {head.data(),
                         bytes_.read(start, std::span(head).first(std::min<size_t>(header.n_descsz, head.size())))};
    DumpedThread* thread = core_.threads.empty() ? nullptr : &core_.threads.back();
    switch (header.n_type) {
      case NT_PRSTATUS: add_thread(note); break;
      case NT_SIGINFO: add_signal(note); break;
      case NT_FILE: add_files(start, header.n_descsz); break;
      case NT_PRPSINFO:
        core_.pid = field<uint32_t>(note, 24);
        core_.name = text_field(note, 40, 16);
        core_.command = text_field(note, 56, 80);
        break;
      case NT_AUXV:
        for (uint64_t at = 0; at < note.size; at += 16) {
          if (field<uint64_t>(note, at) == AT_SYSINFO_EHDR) core_.vdso = field<uint64_t>(note, at + 8);
        }
        break;
      case NT_ARM_SVE:
        if (thread != nullptr) thread->vector_length = field<uint16_t>(note, 8) / sizeof(uint64_t);
        break;
      case NT_ARM_TLS:
        if (thread != nullptr) thread->thread_pointer = field<uint64_t>(note, 0);
        break;
      default: break;
    }
  }

  void add_thread(const Region& note) {
    constexpr uint64_t registers = 112;
    constexpr size_t fs_base = 21;
    constexpr size_t riscv_tp = 4;
    if (!note.contains(registers, register_count_ * sizeof(uint64_t))) fail_as_damaged("a thread lacks registers");
    require_at_most(core_.threads.size() + 1, most_threads, "threads");
    if (const int signal = field<uint16_t>(note, 12); core_.threads.empty() && signal != SIGSTOP) core_.signal = signal;
    DumpedThread& thread = core_.threads.emplace_back();
    thread.tid = field<uint32_t>(note, 32);
    for (size_t i = 0; i < thread.words.size(); ++i) note.read(registers + i * sizeof(uint64_t), thread.words[i]);
    if (core_.machine == EM_X86_64) thread.thread_pointer = thread.words[fs_base];
    if (core_.machine == EM_RISCV) thread.thread_pointer = thread.words[riscv_tp];
  }

  // A signal that was sent has its sender's id where a fault has its address.
  void add_signal(const Region& note) {
    const int signal = core_.signal;
    if (core_.threads.size() != 1 || signal == 0 || note.size < 24 || field<int32_t>(note, 0) != signal) return;
    const auto code = field<int32_t>(note, 8);
    core_.signal_code = code;
    const bool is_fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
    if (is_fault && code > 0 && code != SI_KERNEL) core_.fault_address = field<uint64_t>(note, 16);
  }

  // A count and a page size; each mapping's start, end and offset in pages; then the paths.
  void add_files(uint64_t start, uint64_t size) {
    if (std::exchange(has_file_note_, true)) return;
    require_at_most(size, largest_file_note, "bytes in its list of files");
    std::vector<uint8_t> storage(size);
    const Region note = {storage.data(), bytes_.read(start, storage)};
    const auto count = field<uint64_t>(note, 0);
    const auto page_size = field<uint64_t>(note, 8);
    require_at_most(count, most_files, "mappings of files");
    const uint64_t first_path = 16 + count * 24;
    if (first_path > note.size) fail_as_damaged("its list of files is too short");
    core_.is_from_debugger |= page_size == 1;
    std::string_view paths = text_of(note.from(first_path));
    for (uint64_t at = 16; at < first_path; at += 24) {
      core_.files.push_back({field<uint64_t>(note, at), field<uint64_t>(note, at + 8),
                             field<uint64_t>(note, at + 16) * page_size,
                             std::string(take_until(paths, '\0').substr(0, longest_path))});
    }
  }

  const CoreBytes& bytes_;
  CoreFile core_;
  uint64_t register_count_ = 0;
  uint64_t note_count_ = 0;
  bool has_file_note_ = false;
};

}  // namespace

CoreFile parse_core(const CoreBytes& bytes) { return Parser(bytes).parse(); }

}  // namespace unspool::sources::core
