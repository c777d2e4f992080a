#include "sources/perf_data/record_stream.h"

#include <fmt/core.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <new>
#include <utility>

#include "unwind/bytes/cursor.h"

namespace unspool::sources::perf_data {

// The compressed records of a part are pieces of one zstd stream, and a record within it may straddle two of them.
class RecordStream::Decompressor {
 public:
  Decompressor() {
    if (!context_) throw std::bad_alloc();
  }

  // The bytes must last until output() has run dry.
  void feed(const Record& record) {
    Cursor body(record.bytes);
    body.skip(sizeof(perf_event_header));
    const Region piece = record.type == record_compressed ? body.rest() : body.take(body.u64());
    failed_ = failed_ || !body.ok();
    input_ = {piece.data, piece.size, 0};
    records_allowed_ += most_records_per_byte * piece.size;
  }

  // False if there are more than perf can have packed. Their bytes say nothing: equal stack dumps shrink as far as
  // zstd can shrink anything.
  bool count_record() { return ++records_ <= records_allowed_; }

  ByteReader& output() { return output_; }
  bool failed() const { return failed_; }

 private:
  static constexpr uint64_t most_records_per_byte = 64;

  size_t decompress(std::span<uint8_t> room) {
    ZSTD_outBuffer output = {room.data(), room.size(), 0};
    // zstd takes repeated calls that can do nothing for an error.
    while (!failed_ && output.pos == 0 && (input_.pos < input_.size || may_hold_more_)) {
      const size_t result = ZSTD_decompressStream(context_.get(), &output, &input_);
      if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
      failed_ = ZSTD_isError(result) != 0;
      may_hold_more_ = output.pos == output.size;
    }
    return output.pos;
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  ZSTD_inBuffer input_ = {};
  ByteReader output_{[this](std::span<uint8_t> room) { return decompress(room); }};
  uint64_t records_ = 0;
  uint64_t records_allowed_ = 1 << 20;
  bool may_hold_more_ = false;
  bool failed_ = false;
};

RecordStream::RecordStream(File& file, size_t part)
    : file_(file),
      part_(part),
      place_(part == 0 ? "The file" : fmt::format("The folder's file data.{}", part - 1)),
      cut_is_known_(file.is_unfinished()),
      input_(file.read_part(part)),
      start_(input_.position()),
      last_origin_(uint64_t{part} << 48) {}

RecordStream::~RecordStream() = default;

std::optional<Record> RecordStream::next() {
  if (input_.is_in_memory()) release_old_pages();
  while (damage_ == nullptr) {
    if (decompressor_) {
      if (std::optional<Record> record = take(decompressor_->output())) {
        if (decompressor_->count_record()) return record;
        damage_ = "compressed data unpacks to too many records";
      }
      if (decompressor_->failed()) damage_ = "compressed data cannot be unpacked";
      if (damage_ != nullptr) break;
    }
    const std::optional<Record> record = take(input_);
    if (!record) break;
    if (record->type != record_compressed && record->type != record_compressed_padded) return record;
    if (!decompressor_) decompressor_ = std::make_unique<Decompressor>();
    decompressor_->feed(*record);
  }
  explain_end();
  return std::nullopt;
}

std::optional<Record> RecordStream::take(ByteReader& reader) {
  if (&reader == &input_ && !reader.skip(std::exchange(payload_size_, 0))) payload_is_cut_ = true;
  Cursor start(reader.peek(sizeof(perf_event_header)));
  const auto header = start.read<perf_event_header>();
  if (!start.ok()) return std::nullopt;
  if (header.size < sizeof header) {
    damage_ = "a record has an impossible size";
    return std::nullopt;
  }
  Record record = {.type = header.type, .bytes = reader.peek(header.size), .lasts = reader.is_in_memory()};
  if (record.bytes.size < header.size) return std::nullopt;
  reader.skip(header.size);
  // Stack dumps put each header in another page. They are all of about one size.
  for (uint64_t ahead = 0; record.lasts && ahead < 320; ahead += 64)
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(record.bytes.data) + 2 * header.size + ahead - 64));
  record.origin = ++last_origin_;
  if (header.type == record_tracing_data || header.type == record_aux_trace) {
    Cursor body(record.bytes);
    body.skip(sizeof header);
    payload_size_ = header.type == record_aux_trace ? body.u64() : body.u32();
    if (record.lasts) record.payload = reader.peek(payload_size_);
  }
  return record;
}

// A stack dump is read again when its sample is due, which is up to two of perf's rounds later.
void RecordStream::release_old_pages() {
  const uint64_t kept = (uint64_t{48} << 20) / file_.part_count();
  if (input_.position() < released_until_ + kept + kept / 4) return;
  released_until_ = input_.position() - kept;
  file_.release_pages(part_, released_until_);
}

void RecordStream::explain_end() {
  if (damage_ != nullptr) {
    warning_ =
        fmt::format("{} is damaged near byte {}: {}. Nothing after that was read.", place_, input_.position(), damage_);
  } else if (!cut_is_known_ && (payload_is_cut_ || !input_.peek(1).empty())) {
    warning_ = fmt::format("{} is cut short, within a record at byte {}.", place_, input_.position());
  } else if (!cut_is_known_ && decompressor_ && !decompressor_->output().peek(1).empty()) {
    warning_ = fmt::format("{} is cut short: its compressed data ends within a record.", place_);
  }
}

}  // namespace unspool::sources::perf_data
