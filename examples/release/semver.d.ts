// semver ships no types, and the job needs only this much of it.
declare module "semver" {
  export function inc(version: string, release: "major" | "minor" | "patch"): string | null;
}
