#pragma once

// A store's samples over time.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

// By bin of the run's coverage: the mean number of threads in some state while it was watched. Nothing if it was not.
using Load = std::vector<std::optional<double>>;

// For CPU time that is cores in use, and for waits it is blocked threads. Empty if the run has no such event.
Load measure_load(const Run& run, std::span<const Sample> samples, Event::Kind kind);

struct Peak {
  size_t bin = 0;
  double height = 0;
  double median = 0;  // of the bins that were watched
  size_t first = 0;   // from and below which bin the load stays nearer to the peak than to the median
  size_t end = 0;
};

// Nothing if there is no load at all.
std::optional<Peak> find_peak(const Load& load);

// As in "0.0125", "7.5" and "1200".
std::string three_figures(double number);

// As in "20 s", "1.5 min" and "7 days".
std::string length_text(double seconds);

}  // namespace unspool::profile
