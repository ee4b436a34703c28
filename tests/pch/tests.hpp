#include <gmock/gmock.h>

#include "core/pch/standard.hpp"
