// The frame of a page. Every text of the user's or the library's reaches it through here.
#pragma once

#include <string>
#include <string_view>

namespace tilebound::cli {

/// Safe as the content of an element or of a quoted attribute.
std::string escape_html(std::string_view text);

/// An element that holds `text` as text. `style` is a class of the page's.
std::string element(std::string_view tag, std::string_view text, std::string_view style = {});

/// A whole document around `body`, which is markup.
std::string html_page(std::string_view title, std::string_view subtitle, const std::string& body);

}  // namespace tilebound::cli
