#include "analysis/report/html_page.hpp"

#include <fmt/format.h>

#include "analysis/report/page/assets.hpp"

namespace sluice {

std::string html_page(std::string_view json, std::string_view script) {
  // Then no text in it can end the script element, or open a comment there.
  std::string data;
  for (const char letter : json) letter == '<' ? data.append("\\u003c") : data.append(1, letter);
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:\">\n"
      "<title>Sluice</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>{}</style>\n<body>\n"
      "<noscript>This page needs JavaScript. The CSV files beside it have its data.</noscript>\n"
      "<script type=\"application/json\" id=\"data\">{}</script>\n"
      "<script>{}</script>\n<script>{}\n{}</script>\n</body>\n</html>\n",
      page::style(), data, page::library(), page::charts(), script);
}

}  // namespace sluice
