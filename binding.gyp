{
  "targets": [
    {
      "target_name": "sealrun",
      "sources": [
        "native/addon.cc",
        "native/channel.cc",
        "native/confinement.cc",
        "native/engine.cc",
        "native/meter.cc",
        "native/template.cc",
        "native/seal/binding.cc",
        "native/seal/compile.cc",
        "native/seal/sealed_buffer.cc",
        "native/seal/source_file.cc",
      ],
      "defines": [
        "NAPI_VERSION=9",
        "NAPI_CPP_EXCEPTIONS",
        "NODE_ADDON_API_CPP_EXCEPTIONS_ALL",
        "SEALRUN_ADDON_ID=\"<!(node native/addon-id.js)\"",
      ],
      "include_dirs": ["<!(node -p \"require('node-addon-api').include_dir\")"],
      # Node switches this warning off for every addon. We keep it, and exempt its headers.
      "cflags!": ["-Wno-unused-parameter"],
      "cflags_cc!": ["-fno-exceptions"],
      "cflags": [
        "-Wall",
        "-Wextra",
        "-fvisibility=hidden",
        "-isystem <(node_root_dir)/include/node",
      ],
      # A symbol that is bound on first use would be looked up again in every fork.
      "ldflags": ["-s", "-Wl,-z,now"],
      "xcode_settings": {
        "GCC_ENABLE_CPP_EXCEPTIONS": "YES",
        "GCC_SYMBOLS_PRIVATE_EXTERN": "YES",
        "OTHER_CFLAGS": ["-Wall", "-Wextra", "-isystem <(node_root_dir)/include/node"],
      },
    }
  ]
}
