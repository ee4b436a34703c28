#include "core/quantity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "core/error.hpp"
#include "core/spelling.hpp"

namespace sluice {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t factor;
};

// Each list runs from large to small, which is the order in which formatting tries them.
constexpr std::int64_t kThousand = 1000;
constexpr std::int64_t kMillion = 1'000'000;
constexpr std::int64_t kBillion = 1'000'000'000;
constexpr std::int64_t kTrillion = 1'000'000'000'000;
constexpr std::array<Unit, 5> kTimeUnits{
    {{"s", kTrillion}, {"ms", kBillion}, {"us", kMillion}, {"ns", kThousand}, {"ps", 1}}};
constexpr std::array<Unit, 5> kDecimalSizeUnits{
    {{"TB", kTrillion}, {"GB", kBillion}, {"MB", kMillion}, {"KB", kThousand}, {"B", 1}}};
constexpr std::array<Unit, 4> kBinarySizeUnits{{{"TiB", kTiB}, {"GiB", kGiB}, {"MiB", kMiB}, {"KiB", kKiB}}};
constexpr std::array<Unit, 5> kRateUnits{
    {{"Tbps", kTrillion}, {"Gbps", kBillion}, {"Mbps", kMillion}, {"Kbps", kThousand}, {"bps", 1}}};

struct Written {
  std::string_view text;
  double number;
  std::string_view unit;
};

Written split(std::string_view text, std::string_view example) {
  const std::string_view body = trim(text);
  refuse_comma(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(body.data(), body.data() + body.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) {
    throw InputError(fmt::format(R"("{}" is not a number with a unit, such as "{}")", text, example));
  }
  if (number < 0) throw InputError(fmt::format("\"{}\" is negative", text));
  std::string_view unit = body.substr(static_cast<std::size_t>(rest - body.data()));
  // Typeset text has a no-break or a thin space here.
  for (const std::string_view space : {"\u00A0", "\u2009", "\u202F"}) {
    if (unit.starts_with(space)) unit.remove_prefix(space.size());
  }
  return {text, number, trim(unit)};
}

const Unit* find_unit(std::span<const Unit> units, std::string_view name) {
  const auto found = std::ranges::find_if(
      units, [&](const Unit& unit) { return lower_case(unit.name) == lower_case(name); });
  return found == units.end() ? nullptr : &*found;
}

std::int64_t scale(const Written& written, const Unit* unit, std::string_view usual, std::string_view known) {
  if (written.unit.empty()) {
    if (written.number == 0) return 0;
    throw InputError(fmt::format(R"({} has no unit; did you mean "{}{}"? The units are {})", written.text,
                                 trim(written.text), usual, known));
  }
  if (unit == nullptr) {
    throw InputError(
        fmt::format(R"("{}" has the unknown unit "{}"; use {})", written.text, written.unit, known));
  }
  const double value = written.number * static_cast<double>(unit->factor);
  if (value > 4e18) throw InputError(fmt::format("\"{}\" is too large", written.text));
  if (value > 0 && value < 0.5)
    throw InputError(fmt::format("\"{}\" is too small to represent", written.text));
  return std::llround(value);
}

/// In the largest unit that needs at most three decimals.
std::string format_exactly(std::int64_t value, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (value < unit.factor) continue;
    const std::int64_t rest = value % unit.factor;
    if (rest == 0) return fmt::format("{}{}", value / unit.factor, unit.name);
    if (rest * kThousand % unit.factor != 0) continue;
    std::string decimals = fmt::format("{:03}", rest * kThousand / unit.factor);
    decimals.erase(decimals.find_last_not_of('0') + 1);
    return fmt::format("{}.{}{}", value / unit.factor, decimals, unit.name);
  }
  return fmt::format("{}{}", value, units.back().name);
}

std::string format_roughly(std::int64_t value, std::span<const Unit> units) {
  const auto unit =
      std::find_if(units.begin(), units.end() - 1, [&](Unit each) { return value >= each.factor; });
  return fmt::format("{:.4g} {}", static_cast<double>(value) / static_cast<double>(unit->factor), unit->name);
}

}  // namespace

void refuse_comma(std::string_view number) {
  if (number.find(',') == std::string_view::npos) return;
  throw InputError(fmt::format(
      R"("{}" has a comma, which could be a decimal mark or a separator; write it like "1.5" or "1500", or a list like [64, 128])",
      number));
}

Time parse_time(std::string_view text) {
  const Written written = split(text, "1us");
  std::string unit = lower_case(written.unit);
  if (unit.starts_with("\u00B5") || unit.starts_with("\u03BC")) unit.replace(0, 2, "u");
  for (const std::string_view ending : {"seconds", "second", "secs", "sec"}) {
    if (unit.ends_with(ending)) unit.resize(unit.size() - ending.size() + 1);
  }
  return Time{scale(written, find_unit(kTimeUnits, unit), "us", "s, ms, us, ns or ps")};
}

Bytes parse_size(std::string_view text) {
  const Written written = split(text, "64MiB");
  if (written.unit.size() == 2 && written.unit[1] == 'b' && lower_case(written.unit) != written.unit) {
    throw InputError(fmt::format(R"("{}" reads as bits; sizes are in bytes, as in "{}{}B")", text,
                                 written.number, written.unit[0]));
  }
  if (const Unit* decimal = find_unit(kDecimalSizeUnits, std::string(written.unit) + "B");
      decimal != nullptr && !written.unit.empty()) {
    throw InputError(fmt::format(R"("{0}" could be a power of ten or of two; write "{1}{2}B" or "{1}{2}iB")",
                                 text, written.number, decimal->name[0]));
  }
  std::string name = lower_case(written.unit);
  for (const std::string_view ending : {"bytes", "byte"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size() + 1);
  }
  const Unit* unit = find_unit(kDecimalSizeUnits, name);
  if (unit == nullptr) unit = find_unit(kBinarySizeUnits, name);
  return scale(written, unit, "B", "B, KB, MB, GB, TB (powers of ten) or KiB, MiB, GiB, TiB (powers of two)");
}

Rate parse_rate(std::string_view text) {
  const Written written = split(text, "100Gbps");
  if (written.unit.ends_with("B") || written.unit.ends_with("B/s") || written.unit.ends_with("Bps") ||
      lower_case(written.unit).find("byte") != std::string::npos) {
    throw InputError(
        fmt::format(R"("{}" reads as bytes; rates are in bits a second, as in "100Gbps")", text));
  }
  std::string prefix = lower_case(written.unit);
  for (const std::string_view suffix :
       {"bits/sec", "bit/sec", "b/sec", "bits/s", "bit/s", "b/s", "bps", "bit", "be", "b"}) {
    if (!prefix.ends_with(suffix)) continue;
    prefix.resize(prefix.size() - suffix.size());
    break;
  }
  const std::int64_t bps =
      scale(written, find_unit(kRateUnits, prefix + "bps"), "Gbps", "Kbps, Mbps, Gbps or Tbps");
  if (bps == 0) throw InputError("a rate must be above zero");
  return Rate::bps(bps);
}

std::string format_time(Time time) {
  return time == Time{} ? "0ns" : format_exactly(time.count(), kTimeUnits);
}

std::string format_size(Bytes size) {
  if (size % kThousand != 0) {
    for (const Unit& unit : kBinarySizeUnits) {
      if (size % unit.factor == 0) return fmt::format("{}{}", size / unit.factor, unit.name);
    }
    return fmt::format("{}B", size);
  }
  return format_exactly(size, kDecimalSizeUnits);
}

std::string format_rate(Rate rate) { return format_exactly(rate.in_bps(), kRateUnits); }

std::string approximate_time(Time time) {
  return time == Time{} ? "0 us" : format_roughly(time.count(), kTimeUnits);
}

std::string approximate_size(Bytes size) { return format_roughly(size, kDecimalSizeUnits); }

}  // namespace sluice
