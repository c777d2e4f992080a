#include "collect/chain_converter.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string_view>

#include "sources/perf_data/chain_rewriter.h"
#include "sources/perf_data/file_writer.h"
#include "sources/perf_data/record_stream.h"
#include "support/bytes.h"
#include "unwind/bytes/cursor.h"

namespace unspool::collect {
namespace {

namespace perf_data = sources::perf_data;

class NoSink final : public profile::Sink {
 public:
  void flush(profile::Profile& profile) override {
    profile.samples.clear();
    profile.labels.clear();
  }
};

std::string_view text_of(const Region& bytes) { return {reinterpret_cast<const char*>(bytes.data), bytes.size}; }

// Samples are unwound in the order of their times, and written in the order of the file. Their chains wait here.
class ChainStore {
 public:
  void add(const sources::Sampled& sample, const target::Stack& unwound) {
    Entry entry = {sample.file_position, addresses_.size(), 0, unwound.ending};
    // A deferred chain stays the frame-pointer chain that it is, for its reader to judge. Other chains are not
    // replaced.
    const bool is_deferred = sample.chain_cookie != 0;
    if (is_deferred || sample.source == sources::StackSource::copy) {
      for (const target::StackFrame& frame : (is_deferred ? sample.listed : unwound).frames) {
        addresses_.push_back(frame.address);
        methods_.push_back(frame.method);
      }
    }
    if (is_deferred && !sample.listed.frames.empty()) entry.ending = Ending::complete;
    entry.count = static_cast<uint32_t>(addresses_.size() - entry.first);
    entries_.push_back(entry);
  }

  void end_adding() { std::ranges::sort(entries_, {}, &Entry::origin); }

  // Null if there is none. Valid until the next call.
  const target::Stack* find(uint64_t origin) {
    const auto entry = std::ranges::lower_bound(entries_, origin, {}, &Entry::origin);
    if (entry == entries_.end() || entry->origin != origin) return nullptr;
    found_.frames.clear();
    for (uint32_t i = 0; i < entry->count; ++i)
      found_.frames.push_back({.address = addresses_[entry->first + i], .method = methods_[entry->first + i]});
    found_.ending = entry->ending;
    return &found_;
  }

 private:
  struct Entry {
    uint64_t origin;
    uint64_t first;
    uint32_t count;
    Ending ending;
  };

  std::vector<Entry> entries_;
  std::deque<uint64_t> addresses_;
  std::deque<Method> methods_;
  target::Stack found_;
};

// Of the file form. The pipe form has them among its records.
perf_data::Metadata metadata_of(const perf_data::File& file) {
  perf_data::Metadata metadata;
  for (const auto& [attribute, ids] : file.stored_events()) {
    metadata.events.push_back({std::string(text_of(attribute)), std::string(text_of(ids))});
  }
  for (const auto& [feature, contents] : file.features()) metadata.features[feature] = text_of(contents);
  return metadata;
}

// False if the record is none of those in which a pipe carries its metadata.
bool take_metadata(const perf_data::Record& record, perf_data::Metadata& metadata) {
  Cursor body(record.bytes);
  body.skip(sizeof(perf_event_header));
  switch (record.type) {
    case perf_data::record_attribute: {
      uint32_t size = 0;
      record.bytes.read(body.address() + offsetof(perf_event_attr, size), size);
      const Region attribute = body.take(std::max<uint32_t>(size, PERF_ATTR_SIZE_VER0));
      if (body.ok()) metadata.events.push_back({std::string(text_of(attribute)), std::string(text_of(body.rest()))});
      return true;
    }
    case perf_data::record_feature: {
      const uint64_t feature = body.u64();
      // An empty one only ends the list.
      if (feature < 8 * sizeof(perf_data::FileHeader::features) && !body.at_end())
        metadata.features[feature] = text_of(body.rest());
      return true;
    }
    case perf_data::record_tracing_data:
      metadata.features[perf_data::feature_tracing_data] = text_of(record.payload);
      return true;
    case perf_data::record_build_id:
      metadata.features[perf_data::feature_build_ids] += text_of(record.bytes);
      return true;
    default: return false;
  }
}

// The list of names repeats each attribute.
void rewrite_named_attributes(std::string& names) {
  Cursor cursor(region_of(names));
  const uint32_t count = cursor.u32();
  const uint32_t attribute_size = cursor.u32();
  for (uint32_t i = 0; i < count && cursor.ok(); ++i) {
    const Region attribute = cursor.take(attribute_size);
    if (!attribute.empty()) perf_data::rewrite_attribute(std::span(names).subspan(attribute.address, attribute.size));
    const uint64_t id_count = cursor.u32();
    cursor.skip(cursor.u32());
    cursor.skip(id_count * sizeof(uint64_t));
  }
}

void rewrite(perf_data::Metadata& metadata) {
  for (perf_data::Metadata::Event& event : metadata.events) perf_data::rewrite_attribute(event.attribute);
  const auto names = metadata.features.find(perf_data::feature_event_names);
  if (names != metadata.features.end()) rewrite_named_attributes(names->second);
  // These tell how the input was laid out.
  for (const perf_data::Feature feature :
       {perf_data::feature_aux_index, perf_data::feature_folder, perf_data::feature_compression})
    metadata.features.erase(feature);
}

void copy_sample(const perf_data::Record& record, const perf_data::Description& description, ChainStore& chains,
                 perf_data::FileWriter& writer) {
  const target::Stack* chain = chains.find(record.origin);
  const std::optional<size_t> source = description.events.source_of(record.bytes);
  if (chain == nullptr || !source) return;
  const sources::RecordLayout layout =
      sources::RecordLayout::of(description.events[*source].attribute, description.machine);
  writer.append(perf_data::rewrite_sample(record.bytes, layout, *chain));
}

void copy_file(perf_data::File& file, ChainStore& chains, perf_data::FileWriter& writer) {
  perf_data::Metadata metadata = metadata_of(file);
  for (size_t part = 0; part < file.part_count(); ++part) {
    perf_data::RecordStream records(file, part);
    while (const std::optional<perf_data::Record> record = records.next()) {
      // A folder's parts follow one another here, so that rounds would tell perf an order that does not hold.
      const bool is_obsolete = record->type == sources::record_deferred_chain ||
                               (record->type == perf_data::record_round && file.part_count() > 1);
      if (record->type == PERF_RECORD_SAMPLE) {
        copy_sample(*record, file.description(), chains, writer);
      } else if (!is_obsolete && !take_metadata(*record, metadata)) {
        writer.append(text_of(record->bytes));
        writer.append(text_of(record->payload));
      }
    }
  }
  rewrite(metadata);
  // Where there are no build ids, the file's time is what shows that a binary has changed since it was recorded.
  writer.finish(metadata, file.written_unix_ns());
}

}  // namespace

Converted convert_to_chains(const std::string& input, ImportOptions options, const std::string& output) {
  perf_data::FileWriter writer(output);
  perf_data::File file(input, perf_data::File::Passes::many);
  Converted converted;
  ChainStore chains;
  options.collector.on_user_stack = [&](const sources::Sampled& sample, const target::Stack& unwound) {
    chains.add(sample, unwound);
    ++converted.samples;
    if (unwound.ending == Ending::complete) ++converted.complete;
  };
  {
    NoSink sink;
    Importer importer(file, options, sink);
    importer.run();
    converted.notes = importer.collector().profile().run.notes;
  }
  chains.end_adding();
  copy_file(file, chains, writer);
  return converted;
}

}  // namespace unspool::collect
