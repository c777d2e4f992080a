#include "sources/probes/awaited_returns.h"

#include <algorithm>
#include <iterator>

namespace unspool::sources::probes {

void AwaitedReturns::set_aside_below(uint64_t sp) {
  constexpr size_t max_set_aside = 256;
  for (; !calls_.empty() && calls_.back().sp < sp; calls_.pop_back()) set_aside_.push_back(calls_.back());
  if (set_aside_.size() > max_set_aside) set_aside_.erase(set_aside_.begin(), set_aside_.end() - max_set_aside);
}

void AwaitedReturns::begin(const AwaitedCall& call) {
  const auto is_replaced = [&](const AwaitedCall& old) {
    return old.sp == call.sp && (old.function == call.function || old.return_address != call.return_address);
  };
  set_aside_below(call.sp + 1);
  std::erase_if(set_aside_, is_replaced);
  calls_.push_back(call);
}

std::vector<AwaitedCall> AwaitedReturns::end(uint64_t sp, uint64_t return_address) {
  const auto has_ended = [&](const AwaitedCall& call) {
    return call.sp == sp && call.return_address == return_address;
  };
  set_aside_below(sp + 1);
  std::vector<AwaitedCall> ended;
  std::ranges::copy_if(set_aside_, std::back_inserter(ended), has_ended);
  std::erase_if(set_aside_, has_ended);
  return ended;
}

void AwaitedReturns::forget(uint64_t return_address) {
  for (std::vector<AwaitedCall>* calls : {&calls_, &set_aside_})
    std::erase_if(*calls, [&](const AwaitedCall& call) { return call.return_address == return_address; });
}

std::vector<uint64_t> AwaitedReturns::next_addresses(size_t count) const {
  std::vector<uint64_t> addresses;
  for (const std::vector<AwaitedCall>* calls : {&calls_, &set_aside_}) {
    for (auto call = calls->rbegin(); call != calls->rend() && addresses.size() < count; ++call) {
      if (std::ranges::count(addresses, call->return_address) == 0) addresses.push_back(call->return_address);
    }
  }
  return addresses;
}

}  // namespace unspool::sources::probes
