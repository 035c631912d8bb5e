import * as v from "valibot";
import { integerBetween } from "../plumbing/schema.js";
import { list, walk } from "../target/directories.js";
import { type Access, Files, MAX_FILE_BYTES } from "../target/files.js";
import type { Target } from "../target/target.js";
import type { PathMap } from "./paths.js";
import type { PolicyReader } from "./policy.js";
import { decodeBase64, type Method, method, parseParams, RequestError } from "./request.js";

const MAX_HANDLES = 128;
const MAX_BLOCK_BYTES = 2 ** 20;
const MAX_WALK = { maxDepth: 64, maxDirectories: 10_000, maxEntries: 50_000 };

const Count = integerBetween(0, Number.MAX_SAFE_INTEGER - 1);
const Handle = { handleId: v.string() };
const flag = (fallback: boolean) => v.nullish(v.boolean(), fallback);

const WalkOptions = v.object({
  maxDepth: Count,
  maxDirectories: Count,
  maxEntries: Count,
  followDirectorySymlinks: v.boolean(),
  pruneHiddenDirectories: flag(false),
});

function requireThat(isTrue: boolean, message: string): void {
  if (!isTrue) throw new RequestError("refused", message);
}

export function fileMethods(target: Target, paths: PathMap, readPolicy: PolicyReader) {
  const files = new Files(target);
  const handles = new Map<string, ReturnType<Files["open"]>>();
  const sandbox = v.optional(v.unknown());
  const Place = v.object({ path: paths.Path, sandbox, followSymlinks: flag(true) });

  /** A method on one path. One with nothing to say answers with an empty object. */
  function onPath<Entries extends v.ObjectEntries>(
    entries: Entries,
    act: (
      access: Access,
      params: v.InferOutput<v.ObjectSchema<Entries, undefined>>,
    ) => Promise<object | void>,
  ): Method {
    const Own = v.object(entries);
    return async (params) => {
      const { path, sandbox: described, followSymlinks } = parseParams(Place, params);
      const access = { path, policy: readPolicy(described), refusesLinks: !followSymlinks };
      return (await act(access, parseParams(Own, params))) ?? {};
    };
  }

  return {
    "fs/getMetadata": onPath({}, (access) => files.metadata(access)),
    "fs/readFile": onPath({}, async (access) => ({
      dataBase64: (await files.read(access)).toString("base64"),
    })),
    "fs/writeFile": onPath({ dataBase64: v.string() }, (access, { dataBase64 }) => {
      const bytes = decodeBase64(dataBase64, "refused");
      requireThat(
        bytes.length <= MAX_FILE_BYTES,
        `the file is larger than ${MAX_FILE_BYTES} bytes`,
      );
      return files.write(access, bytes);
    }),
    "fs/createDirectory": onPath({ recursive: flag(true) }, (access, { recursive }) =>
      files.createDirectory(access, recursive),
    ),
    "fs/remove": onPath({ recursive: flag(true), force: flag(true) }, (access, params) =>
      files.remove(access, params.recursive, params.force),
    ),
    "fs/canonicalize": onPath({}, async (access) => ({
      path: paths.toUri(await files.canonicalize(access)),
    })),
    "fs/readDirectory": onPath({}, async (access) => ({
      entries: (await list(target, access)).entries.map(({ name, kind }) => ({
        fileName: name,
        isDirectory: kind === "directory",
        isFile: kind === "file",
      })),
    })),
    "fs/walk": onPath({ options: WalkOptions }, async ({ path }, { options }) => {
      const { maxDepth, maxDirectories, maxEntries } = options;
      requireThat(maxDirectories > 0 && maxEntries > 0, "a walk's limits must be above zero");
      requireThat(
        maxDepth <= MAX_WALK.maxDepth &&
          maxDirectories <= MAX_WALK.maxDirectories &&
          maxEntries <= MAX_WALK.maxEntries,
        `a walk's limits can be at most ${JSON.stringify(MAX_WALK)}`,
      );
      const { entries, errors, truncated } = await walk(target, files, path, options);
      const withUri = (each: { path: string }) => ({ ...each, path: paths.toUri(each.path) });
      return { entries: entries.map(withUri), errors: errors.map(withUri), truncated };
    }),
    "fs/copy": method(
      v.object({
        sourcePath: paths.Path,
        destinationPath: paths.Path,
        recursive: v.boolean(),
        sandbox,
      }),
      async (params) => {
        const source = { path: params.sourcePath, policy: readPolicy(params.sandbox) };
        await files.copy(source, params.destinationPath, params.recursive);
        return {};
      },
    ),
    "fs/open": onPath(
      { ...Handle, mode: v.nullish(v.literal("read")) },
      async (access, { handleId }) => {
        requireThat(!handles.has(handleId), "that file handle is in use");
        requireThat(handles.size < MAX_HANDLES, `at most ${MAX_HANDLES} files can be open`);
        const opened = files.open(access);
        handles.set(handleId, opened);
        await opened.catch((error: unknown) => {
          handles.delete(handleId);
          throw error;
        });
        return { handleId };
      },
    ),
    "fs/readBlock": method(v.object({ ...Handle, offset: Count, len: Count }), async (params) => {
      const { handleId, offset, len } = params;
      requireThat(len >= 1 && len <= MAX_BLOCK_BYTES, `a block is 1 to ${MAX_BLOCK_BYTES} bytes`);
      const readBlock = await handles.get(handleId);
      if (!readBlock) throw new RequestError("notFound", "unknown file handle");
      const block = await readBlock(offset, len);
      return { chunk: block.toString("base64"), eof: block.length < len };
    }),
    "fs/close": method(v.object(Handle), ({ handleId }) => {
      handles.delete(handleId);
      return {};
    }),
  };
}
