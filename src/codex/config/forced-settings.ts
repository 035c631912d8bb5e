import type { Settings } from "../../config/settings.js";
import { override } from "./toml.js";

const ACTIVE_FEATURES = ["apps", "multi_agent", "goals", "memories"];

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

/** Nothing but the program should act, and nothing should need a model or the network. */
export function offlineOverrides(keepsPlugins = false): string[] {
  const features = keepsPlugins ? ACTIVE_FEATURES : ["plugins", ...ACTIVE_FEATURES];
  return [
    ...features.map((name) => override(`features.${name}`, false)),
    override("analytics.enabled", false),
    override("feedback.enabled", false),
    override("check_for_update_on_startup", false),
    "notify=[]",
    override("web_search", "disabled"),
    override("approvals_reviewer", "user"),
  ];
}

export function toFlags(overrides: string[]): string[] {
  return overrides.flatMap((each) => ["-c", each]);
}

export function minorOf(codexVersion: string): number {
  return Number(/^0\.(\d+)/.exec(codexVersion)?.[1]);
}

/** Framed clients from 0.152 require a duration, and their hello does not always say so. */
export function settingsFor(codexVersion: string, settings: Settings): Settings {
  const host = { ...settings.host, sendDuration: minorOf(codexVersion) >= 152 };
  // Only the launcher reads the key.
  return { ...settings, host, signingKey: undefined };
}
