// Decides which of a program's files an import means, from text alone. No file system is asked.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sealrun {

// The path that each bare import stands for.
using BareImports = std::map<std::string, std::string, std::less<>>;

// Empty if the specifier is an unknown bare name, leads out of the root, or ends in no file's name.
inline std::string ResolveImport(std::string_view specifier, std::string_view importer,
                                 const BareImports& bare) {
  if (!specifier.starts_with("./") && !specifier.starts_with("../")) {
    auto found = bare.find(specifier);
    return found == bare.end() ? "" : found->second;
  }
  std::string folder(importer.substr(0, importer.rfind('/') + 1));
  for (size_t slash; (slash = specifier.find('/')) != specifier.npos;) {
    std::string_view name = specifier.substr(0, slash);
    specifier.remove_prefix(slash + 1);
    if (name == "..") {
      if (folder.empty()) return "";
      folder.erase(folder.rfind('/', folder.size() - 2) + 1);
    } else if (name.empty()) {
      return "";
    } else if (name != ".") {
      folder.append(name) += '/';
    }
  }
  return specifier.empty() ? "" : folder.append(specifier);
}

}  // namespace sealrun
