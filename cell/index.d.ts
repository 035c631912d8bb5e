// The globals of a cell, for editors and type checkers.

declare global {
  /** `sealrun types` adds MCP tools to this interface. Add others by declaration merging. */
  interface SealrunTools {}

  /** Add keys to this interface to give `load` and `store` their types. */
  interface SealrunStore {
    [key: string]: unknown;
  }

  type McpContent = {
    annotations?: { audience?: ("user" | "assistant")[]; priority?: number; lastModified?: string };
  } & (
    | { type: "text"; text: string }
    | { type: "image"; data: string; mimeType: string }
    | { type: "audio"; data: string; mimeType: string }
    | {
        type: "resource_link";
        uri: string;
        name: string;
        title?: string;
        description?: string;
        mimeType?: string;
        size?: number;
      }
    | {
        type: "resource";
        resource: { uri: string; mimeType?: string; text?: string; blob?: string };
      }
  );

  interface McpResult<Structured = unknown> {
    content: McpContent[];
    structuredContent?: Structured;
    isError?: boolean;
  }

  type ImageDetail = "auto" | "low" | "high" | "original";

  type SettledEntry<Index, Value> = { index: Index } & PromiseSettledResult<Awaited<Value>>;

  /** A call that fails rejects with a string. */
  const tools: SealrunTools;
  const ALL_TOOLS: readonly { name: string; description: string }[];

  /** Emits text. An object is printed as JSON. */
  function text(value: unknown): void;
  /** Emits an image, given as a `data:` URL or an MCP block. */
  function image(
    value: string | { image_url: string; detail?: ImageDetail } | (McpContent & { type: "image" }),
    detail?: ImageDetail,
  ): void;
  /** Emits a clip, given as a `data:` URL or an MCP block. */
  function audio(value: string | { audio_url: string } | (McpContent & { type: "audio" })): void;
  /** Emits the image, then the hint. */
  function generatedImage(result: { image_url: string; output_hint?: string }): void;
  /** Emits MCP content. */
  function content(blocks: McpContent | Iterable<McpContent>): void;
  /** Sends text to the client at once, apart from the output. */
  function notify(value: unknown): void;

  /** Keeps a JSON copy of the value for the session's later cells. */
  function store<Key extends string>(key: Key, value: SealrunStore[Key]): void;
  /** `undefined` if nothing is stored under the key. */
  function load<Key extends string>(key: Key): SealrunStore[Key];

  /** A pending timer does not keep the cell alive: await it. The callback gets no argument. */
  function setTimeout(callback: (nothing: void) => void, ms?: number): number;
  function clearTimeout(id: number | undefined): void;
  /** Hands the output so far to whoever is observing. The cell goes on. */
  function yield_control(): void;
  /** Ends the cell, and drops its timers. It cannot be caught. Await every tool call first. */
  function exit(): never;

  /** The promises, in the order in which they settle. */
  function as_settled<Key, Value>(
    promises: Map<Key, Value>,
  ): AsyncGenerator<SettledEntry<Key, Value>>;
  function as_settled<Value>(
    promises: Iterable<Value>,
  ): AsyncGenerator<SettledEntry<number, Value>>;

  /** Awaits the callback for each promise, in the order in which they settle. */
  function stream_settled<Key, Value>(
    promises: Map<Key, Value>,
    callback: (entry: SettledEntry<Key, Value>) => unknown,
  ): Promise<void>;
  function stream_settled<Value>(
    promises: Iterable<Value>,
    callback: (entry: SettledEntry<number, Value>) => unknown,
  ): Promise<void>;
}

// oxlint-disable-next-line unicorn/require-module-specifiers -- `declare global` needs a module
export {};
