// Typed calls on a grpc-js channel, over TCP or a child's stdio.
import { once } from "node:events";
import { createServer, isIP } from "node:net";
import { join } from "node:path";
import { checkServerIdentity } from "node:tls";
import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import {
  type CallOptions,
  Client,
  type ClientReadableStream,
  connectivityState,
  credentials,
  Metadata,
} from "@grpc/grpc-js";
import { makeSocketDirectory } from "../plumbing/socket-directory.js";
import { MAX_MESSAGE_BYTES } from "../protocol/framing.js";
import { startHost } from "./child-host.js";
import { bearer, type Command, type Credentials, KEEPALIVE_MS } from "./wire.js";

type Method<In, Out> = DescMethod & { input: In; output: Out };

const CHANNEL_OPTIONS = {
  "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
  "grpc.max_send_message_length": MAX_MESSAGE_BYTES,
  // Tools have effects, so no request may be sent twice.
  "grpc.enable_retries": 0,
  "grpc.service_config_disable_resolution": 1,
  // The token is for the host alone.
  "grpc.enable_http_proxy": 0,
  "grpc.use_local_subchannel_pool": 1,
  // Dropping an idle connection would end a child host.
  "grpc.client_idle_timeout_ms": 2 ** 31 - 1,
};

function describe<In extends DescMessage, Out extends DescMessage>(method: Method<In, Out>) {
  const { input, output }: { input: In; output: Out } = method;
  return [
    `/${method.parent.typeName}/${method.name}`,
    (request: MessageInitShape<In>): Buffer => {
      const bytes = toBinary(input, create(input, request));
      return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    },
    (bytes: Buffer): MessageShape<Out> => fromBinary(output, bytes),
  ] as const;
}

export class GrpcChannel {
  readonly #client: Client;
  readonly #metadata: Metadata;
  readonly #release: (() => Promise<void>) | undefined;

  constructor(client: Client, token?: string, release?: () => Promise<void>) {
    this.#client = client;
    this.#metadata = Metadata.fromHttp2Headers(bearer(token));
    this.#release = release;
  }

  /** grpc-js would dial again by itself, but only after a delay, and perhaps to another host. */
  get isConnected(): boolean {
    return this.#client.getChannel().getConnectivityState(false) === connectivityState.READY;
  }

  call<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
    request: MessageInitShape<In>,
    options: CallOptions = {},
  ): Promise<MessageShape<Out>> {
    return new Promise((resolve, reject) => {
      this.#client.makeUnaryRequest(
        ...describe<In, Out>(method),
        request,
        this.#metadata,
        options,
        (error, reply) => (reply ? resolve(reply) : reject(error)),
      );
    });
  }

  stream<In extends DescMessage, Out extends DescMessage>(
    method: Method<In, Out>,
    request: MessageInitShape<In>,
  ): ClientReadableStream<MessageShape<Out>> {
    return this.#client.makeServerStreamRequest(
      ...describe<In, Out>(method),
      request,
      this.#metadata,
    );
  }

  async close(): Promise<void> {
    this.#client.close();
    await this.#release?.();
  }
}

/** It uses TLS if the credentials have `tls`. */
export function channelToUrl({ hostname, port }: URL, { token, tls }: Credentials): GrpcChannel {
  const name = hostname.replace(/^\[(.*)\]$/, "$1");
  const [ca, key, cert] = [tls?.ca, tls?.key, tls?.cert].map((pem) =>
    pem ? Buffer.from(pem) : null,
  );
  const security = tls
    ? credentials.createSsl(ca, key, cert, {
        checkServerIdentity: (_sent, peer) => checkServerIdentity(name, peer),
      })
    : credentials.createInsecure();
  const options = {
    ...CHANNEL_OPTIONS,
    "grpc.keepalive_time_ms": KEEPALIVE_MS,
    "grpc.keepalive_timeout_ms": KEEPALIVE_MS,
    // grpc-js would send an address as the server's name, which TLS forbids and Node 26 refuses.
    ...(tls && isIP(name) && { "grpc.ssl_target_name_override": "code-mode-host" }),
  };
  return new GrpcChannel(
    new Client(`dns:${hostname}:${port || (tls ? 443 : 80)}`, security, options),
    token,
  );
}

/** grpc-js only dials addresses, so a socket in a private directory stands in for the pipes. */
export async function channelToChild(command: Command): Promise<GrpcChannel> {
  await using undo = new AsyncDisposableStack();
  const host = undo.adopt(await startHost(command), (started) => started.stop());
  const directory = undo.use(makeSocketDirectory());
  const server = createServer((socket) => {
    server.close();
    directory[Symbol.dispose](); // Closing the channel tries again.
    socket.on("error", () => {}); // grpc-js reports the loss.
    socket.pipe(host.stdin);
    host.stdout.pipe(socket);
    if (host.stdout.closed) socket.destroy();
    else host.stdout.once("close", () => socket.end());
    socket.resume();
  });
  server.on("error", () => {}); // grpc-js reports a connection that could not be accepted.
  undo.defer(() => void server.close());
  const path = join(directory.path, "host");
  await once(server.listen(path), "listening");
  const release = undo.move();
  const options = { ...CHANNEL_OPTIONS, "grpc.default_authority": "code-mode-host" };
  const client = new Client(`unix:${path}`, credentials.createInsecure(), options);
  return new GrpcChannel(client, undefined, () => release.disposeAsync());
}
