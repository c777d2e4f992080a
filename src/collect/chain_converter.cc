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

std::string_view text_of(const Region& bytes) { return {reinterpret_cast<const char*>(bytes.data), bytes.size}; }

// Samples are unwound in the order of their times, and written in the order of the file. Their chains wait here.
class ChainStore {
 public:
  void add(const sources::Sampled& sample, const target::Unwound& unwound) {
    Entry entry = {sample.origin, addresses_.size(), 0, unwound.ending};
    if (sample.chain.kind == sources::Chain::Kind::none) {
      for (const target::FoundFrame& frame : unwound.frames) addresses_.push_back(frame.address);
    } else if (sample.chain_cookie != 0) {
      // It stays the frame-pointer chain that it is, for its reader to judge.
      addresses_.insert(addresses_.end(), sample.chain.addresses.begin(), sample.chain.addresses.end());
      if (!sample.chain.addresses.empty()) entry.ending = Ending::complete;
    }
    entry.count = static_cast<uint32_t>(addresses_.size() - entry.first);
    entries_.push_back(entry);
  }

  void end_adding() { std::ranges::sort(entries_, {}, &Entry::origin); }

  // Valid until the next call.
  std::optional<sources::perf_data::UserChain> find(uint64_t origin) {
    const auto entry = std::ranges::lower_bound(entries_, origin, {}, &Entry::origin);
    if (entry == entries_.end() || entry->origin != origin) return std::nullopt;
    const auto first = addresses_.begin() + static_cast<ptrdiff_t>(entry->first);
    found_.assign(first, first + entry->count);
    return sources::perf_data::UserChain{found_, entry->ending};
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
  std::vector<uint64_t> found_;
};

// Of the file form. The pipe form has them among its records.
sources::perf_data::Surroundings surroundings_of(const sources::perf_data::File& file) {
  sources::perf_data::Surroundings surroundings;
  for (const auto& [attribute, ids] : file.stored_events()) {
    surroundings.events.push_back({std::string(text_of(attribute)), std::string(text_of(ids))});
  }
  for (const auto& [feature, contents] : file.features()) surroundings.features[feature] = text_of(contents);
  return surroundings;
}

// False if the record is none of those by which a pipe tells of its surroundings.
bool take_surroundings(const sources::perf_data::Record& record, sources::perf_data::Surroundings& surroundings) {
  Cursor body(record.bytes);
  body.skip(sizeof(perf_event_header));
  switch (record.type) {
    case sources::perf_data::record_attribute: {
      uint32_t size = 0;
      record.bytes.read(body.address() + offsetof(perf_event_attr, size), size);
      const Region attribute = body.take(std::max<uint32_t>(size, PERF_ATTR_SIZE_VER0));
      if (body.ok())
        surroundings.events.push_back({std::string(text_of(attribute)), std::string(text_of(body.rest()))});
      return true;
    }
    case sources::perf_data::record_feature: {
      const uint64_t feature = body.u64();
      // An empty one only ends the list.
      if (feature < 8 * sizeof(sources::perf_data::FileHeader::features) && !body.at_end())
        surroundings.features[feature] = text_of(body.rest());
      return true;
    }
    case sources::perf_data::record_tracing_data:
      surroundings.features[sources::perf_data::feature_tracing_data] = text_of(record.payload);
      return true;
    case sources::perf_data::record_build_id:
      surroundings.features[sources::perf_data::feature_build_ids] += text_of(record.bytes);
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
    if (!attribute.empty())
      sources::perf_data::rewrite_attribute(std::span(names).subspan(attribute.address, attribute.size));
    const uint64_t id_count = cursor.u32();
    cursor.skip(cursor.u32());
    cursor.skip(id_count * sizeof(uint64_t));
  }
}

void rewrite(sources::perf_data::Surroundings& surroundings) {
  for (sources::perf_data::Surroundings::Event& event : surroundings.events)
    sources::perf_data::rewrite_attribute(event.attribute);
  const auto names = surroundings.features.find(sources::perf_data::feature_event_names);
  if (names != surroundings.features.end()) rewrite_named_attributes(names->second);
  // These tell how the input was laid out.
  for (const sources::perf_data::Feature feature :
       {sources::perf_data::feature_aux_index, sources::perf_data::feature_folder,
        sources::perf_data::feature_compression})
    surroundings.features.erase(feature);
}

void copy_sample(const sources::perf_data::Record& record, const sources::perf_data::Description& description,
                 ChainStore& chains, sources::perf_data::FileWriter& writer) {
  const std::optional<sources::perf_data::UserChain> chain = chains.find(record.origin);
  const std::optional<size_t> source = description.events.source_of(record.bytes);
  if (!chain || !source) return;
  const sources::RecordLayout layout =
      sources::RecordLayout::of(description.events[*source].attribute, description.machine);
  writer.append(sources::perf_data::rewrite_sample(record.bytes, layout, *chain));
}

void copy_file(sources::perf_data::File& file, ChainStore& chains, sources::perf_data::FileWriter& writer) {
  sources::perf_data::Surroundings surroundings = surroundings_of(file);
  for (size_t part = 0; part < file.part_count(); ++part) {
    sources::perf_data::RecordStream records(file, part);
    while (const std::optional<sources::perf_data::Record> record = records.next()) {
      // A folder's parts follow one another here, so that rounds would tell perf an order that does not hold.
      const bool is_obsolete = record->type == sources::record_deferred_chain ||
                               (record->type == sources::perf_data::record_round && file.part_count() > 1);
      if (record->type == PERF_RECORD_SAMPLE) {
        copy_sample(*record, file.description(), chains, writer);
      } else if (!is_obsolete && !take_surroundings(*record, surroundings)) {
        writer.append(text_of(record->bytes));
        writer.append(text_of(record->payload));
      }
      file.count_touched(record->bytes.size + record->payload.size);
    }
  }
  rewrite(surroundings);
  // Where there are no build ids, the file's time is what shows that a binary has changed since it was recorded.
  writer.finish(surroundings, file.written_unix_ns());
}

}  // namespace

Converted convert_to_chains(const std::string& input, ImportOptions options, const std::string& output) {
  sources::perf_data::FileWriter writer(output);
  sources::perf_data::File file(input, sources::perf_data::File::Passes::many);
  Converted converted;
  ChainStore chains;
  options.collector.on_user_stack = [&](const sources::Event& event, const target::Unwound& unwound) {
    chains.add(std::get<sources::Sampled>(event.what), unwound);
    ++converted.samples;
    if (unwound.ending == Ending::complete) ++converted.complete;
  };
  {
    Importer importer(file, options);
    profile::Profile& profile = importer.builder().profile();
    importer.run([&] { profile.samples.clear(); });
    converted.notes = profile.run.notes;
  }
  chains.end_adding();
  copy_file(file, chains, writer);
  return converted;
}

}  // namespace unspool::collect
