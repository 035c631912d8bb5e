// Every gRPC method of the host, and the sessions that they name.
import type { DescMessage, DescMethod, MessageShape } from "@bufbuild/protobuf";
import { NONCE, NONCE_RULE } from "../../backend/receipt-request.js";
import {
  CodeModeHost,
  EmptySchema,
  type OpenSessionRequest,
} from "../../generated/code_mode_pb.js";
import {
  type ExecuteReferenceRequest,
  type OpenReferenceSessionRequest,
  ReferenceHost,
} from "../../generated/reference_pb.js";
import {
  ListVersionsResponseSchema,
  ReferenceVersions,
} from "../../generated/reference_versions_pb.js";
import { CodeHost, type ExecuteCodeRequest } from "../../generated/run_code_pb.js";
import { RunHost } from "../../generated/runs_pb.js";
import { referenceIn, VERSIONS } from "../../seal/reference.js";
import { DEFAULT_OPEN_CALLS, type HostSession, parseStore } from "../service.js";
import { type Call, GrpcError, Status } from "./call.js";
import { decode } from "./decode.js";
import { checkUuid, invalid, optionalNumber } from "./requests.js";
import { GrpcSession } from "./session.js";

const HOST_TRUNCATION = 2;

export class Router {
  readonly #sessions = new Map<string, GrpcSession>();
  readonly #routes = new Map<string, (call: Call, request: Buffer) => void>();

  constructor() {
    this.#addCodexMethods();
    this.#addReferenceMethods();
    this.#addCodeMethods();
    this.#addRunMethods();
  }

  route(call: Call): void {
    if (!call.caller.admit(call.headers.authorization)) {
      return call.fail(new GrpcError(Status.unauthenticated, "the token is missing or wrong"));
    }
    const { ":path": path = "", "grpc-encoding": encoding = "identity" } = call.headers;
    const handle = encoding === "identity" ? this.#routes.get(path) : undefined;
    if (handle) call.onRequest((request) => handle(call, request));
    else call.fail(new GrpcError(Status.unimplemented));
  }

  #addCodexMethods(): void {
    const { method } = CodeModeHost;
    this.#add(method.openSession, (call, request) => this.#openRaw(call, request));
    this.#add(method.subscribeToToolCalls, (call, request) =>
      this.#find(call, request).subscribe(call, request),
    );
    this.#add(method.execute, (call, request) =>
      this.#find(call, request).execute(call, request, "raw", request.source),
    );
    this.#add(method.wait, (call, request) => this.#find(call, request).wait(call, request));
    this.#add(method.terminate, (call, request) =>
      this.#find(call, request).terminate(call, request.cellId),
    );
    this.#addCommand(method.completeToolCall, (session, request) =>
      session.invocations.complete(request),
    );
    this.#addCommand(method.cancelWait, (session, request) => session.cancelWait(request.waitId));
    this.#addCommand(method.yieldObservation, (session, request) => session.yield(request));
    this.#addCommand(method.closeSession, (session) => session.close());
    this.#addCommand(method.acknowledgeNotification, (_session, request) => {
      checkUuid(request.notificationId, "notification ID");
    });
  }

  #addReferenceMethods(): void {
    this.#add(ReferenceVersions.method.list, (call) => {
      call.send(ListVersionsResponseSchema, {
        versions: call.mayUseReferences ? [...VERSIONS] : [],
      });
      call.finish();
    });
    this.#add(ReferenceHost.method.openSession, (call, request) =>
      this.#openReference(call, request),
    );
    this.#add(ReferenceHost.method.checkReceiptsV2, (call) => {
      requireReceipts(call);
      call.send(EmptySchema, {});
      call.finish();
    });
    this.#add(ReferenceHost.method.execute, (call, request) => {
      this.#requireReferences(call);
      if (request.receipt) requireReceipts(call);
      const nonce = request.receipt?.nonce;
      if (nonce !== undefined && !NONCE.test(nonce)) throw invalid(NONCE_RULE);
      const { version, referenceJson } = request;
      const actual = version && referenceIn(referenceJson)?.version;
      const isMixed = hasUnknownFields(request) || (actual && actual !== version);
      // Empty text is a malformed reference, so the request is refused and attested like any other.
      const reference = isMixed ? "" : referenceJson;
      this.#find(call, request).execute(call, request, "reference", reference);
    });
  }

  #addCodeMethods(): void {
    this.#add(CodeHost.method.check, (call) => {
      call.send(EmptySchema, {});
      call.finish();
    });
    this.#add(CodeHost.method.execute, (call, request) => {
      if (hasUnknownFields(request)) throw invalid("the request has an unknown field");
      this.#find(call, request).execute(call, request, "code", request.code);
    });
  }

  #addRunMethods(): void {
    this.#add(RunHost.method.check, (call) => {
      requireQuestions(call);
      call.send(EmptySchema, {});
      call.finish();
    });
    this.#add(RunHost.method.openSession, (call) => {
      requireQuestions(call);
      this.#adopt(call.caller.service.openSession("unset", { client: call.client }), call, 0);
    });
    this.#add(RunHost.method.ask, (call, request) =>
      this.#find(call, request).ask(call, request.json),
    );
  }

  #add<Input extends DescMessage>(
    { parent, name, input }: DescMethod & { input: Input },
    handle: (call: Call, request: MessageShape<Input>) => void,
  ): void {
    this.#routes.set(`/${parent.typeName}/${name}`, (call, bytes) =>
      handle(call, decode<Input>(input, bytes)),
    );
  }

  /** A method that acts on a session and answers with an empty message. */
  #addCommand<Input extends DescMessage>(
    method: DescMethod & { input: Input },
    act: (session: GrpcSession, request: MessageShape<Input>) => void,
  ): void {
    this.#add<Input>(method, (call, request) => {
      act(this.#find(call, { sessionId: String(Reflect.get(request, "sessionId")) }), request);
      call.send(EmptySchema, {});
      call.finish();
    });
  }

  #openRaw(call: Call, request: OpenSessionRequest): void {
    const { outputTruncation = 0, maxPendingDelegateCalls: openToolCalls = DEFAULT_OPEN_CALLS } =
      request;
    if (outputTruncation > HOST_TRUNCATION) {
      throw invalid("unknown code-mode output truncation mode");
    }
    if (openToolCalls === 0) throw invalid("callback capacity must be positive");
    const maxYieldMs = optionalNumber(request.cellExecutionLimits?.maxYieldTimeMs);
    const session = call.caller.service.openSession("raw", {
      client: call.client,
      limits: { openToolCalls },
    });
    this.#adopt(session, call, request.heartbeatIntervalS, maxYieldMs);
  }

  #openReference(call: Call, request: OpenReferenceSessionRequest): void {
    this.#requireReferences(call);
    if (request.$unknown) throw invalid("invalid_request");
    const session = call.caller.service.openSession("reference", {
      client: call.client,
      store: parseStore(request.storeJson),
    });
    this.#adopt(session, call, request.heartbeatIntervalS);
  }

  #adopt(opened: HostSession, events: Call, heartbeatIntervalS: number, maxYieldMs?: number): void {
    const onClosed = (id: string): void => void this.#sessions.delete(id);
    const session = new GrpcSession(opened, events, {
      client: events.client,
      heartbeatIntervalS,
      maxYieldMs,
      onClosed,
    });
    this.#sessions.set(session.id, session);
  }

  #requireReferences(call: Call): void {
    if (!call.mayUseReferences) throw new GrpcError(Status.permissionDenied, "unavailable");
  }

  #find(call: Call, { sessionId }: { sessionId: string }): GrpcSession {
    const session =
      this.#sessions.get(sessionId) ?? this.#sessions.get(checkUuid(sessionId, "session ID"));
    if (session?.isOpenTo(call)) return session;
    throw new GrpcError(Status.notFound, `unknown code-mode session ${sessionId}`);
  }
}

function requireQuestions(call: Call): void {
  if (!call.caller.service.answersQuestions) throw new GrpcError(Status.unimplemented);
}

function requireReceipts(call: Call): void {
  if (call.mayUseReferences && call.caller.service.givesReceipts) return;
  throw new GrpcError(Status.unimplemented, "this host offers no receipts");
}

function hasUnknownFields(request: ExecuteReferenceRequest | ExecuteCodeRequest): boolean {
  const receipt = "receipt" in request ? request.receipt : undefined;
  const parts = [
    request,
    receipt,
    ...request.enabledTools.flatMap((tool) => [tool, tool.toolName]),
  ];
  return parts.some((part) => part?.$unknown !== undefined);
}
