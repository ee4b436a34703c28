#pragma once

#include <map>

#include "cc/registry.hpp"

namespace sluice::test {

using Given = std::map<std::string, std::string>;

template <class Type>
std::unique_ptr<Type> with_settings(std::unique_ptr<Type> algorithm, const Given& given) {
  Settings settings;
  algorithm->declare(settings);
  for (const Setting& setting : settings.all()) {
    if (given.contains(setting.key)) setting.read({given.at(setting.key)});
  }
  return algorithm;
}

}  // namespace sluice::test
