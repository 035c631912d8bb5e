import type { Settings } from "../config/settings.js";
import { override } from "./toml.js";

/** Given last, so that they win. Without the third, a failed host brings back the direct tools. */
export function hostOverrides(isPinned: boolean): string[] {
  return [
    override("features.code_mode.enabled", true),
    override("features.code_mode_host.enabled", true),
    override("features.code_mode_host.disable_in_process_fallback", true),
    ...(isPinned ? [override("features.code_mode_only", true)] : []),
    override("suppress_unstable_features_warning", true),
    override("cli_auth_credentials_store", "file"),
  ];
}

export function toFlags(overrides: string[]): string[] {
  return overrides.flatMap((each) => ["-c", each]);
}

/** Framed clients from 0.152 require a duration, and their hello does not always say so. */
export function settingsFor(codexVersion: string, settings: Settings): Settings {
  const minor = Number(/^0\.(\d+)/.exec(codexVersion)?.[1]);
  return { ...settings, host: { ...settings.host, sendDuration: minor >= 152 } };
}
