// Reads an importer's path and a specifier, a line each, and answers with the path that is meant.
#include <iostream>

#include "../../native/seal/imports.h"

int main() {
  const sealrun::BareImports bare{{"a", "vendor/a.mjs"}, {"a/b", "vendor/b.mjs"}};
  for (std::string importer, specifier;
       std::getline(std::cin, importer) && std::getline(std::cin, specifier);) {
    std::cout << sealrun::ResolveImport(specifier, importer, bare) << std::endl;
  }
}
