// gRPC's standard health check. Like /readyz, whose answer it gives, it needs no token.
import { CodeModeHost } from "../../generated/code_mode_pb.js";
import {
  Health,
  HealthCheckRequestSchema,
  HealthCheckResponse_ServingStatus as ServingStatus,
  HealthCheckResponseSchema,
} from "../../generated/health_pb.js";
import { ReferenceHost } from "../../generated/reference_pb.js";
import { ReferenceVersions } from "../../generated/reference_versions_pb.js";
import { CodeHost } from "../../generated/run_code_pb.js";
import type { NetworkCaller } from "../caller.js";
import { type Call, GrpcError, Status } from "./call.js";
import { decode } from "./decode.js";

/** A request holds only a service's name, and any stranger can send one. */
const MAX_REQUEST_BYTES = 1024;
const SERVICES = [CodeModeHost, ReferenceHost, ReferenceVersions, CodeHost, Health];
const KNOWN_NAMES = new Set(["", ...SERVICES.map(({ typeName }) => typeName)]);
const METHODS = new Map([
  [`/${Health.typeName}/${Health.method.check.name}`, check],
  [`/${Health.typeName}/${Health.method.watch.name}`, watch],
]);

/** Returns false for a call that is not a health check. */
export function serveHealth(call: Call, caller: NetworkCaller): boolean {
  const method = METHODS.get(call.headers[":path"] ?? "");
  if (!method) return false;
  call.onRequest((bytes) => {
    method(call, caller, KNOWN_NAMES.has(decode(HealthCheckRequestSchema, bytes).service));
  }, MAX_REQUEST_BYTES);
  return true;
}

function check(call: Call, { readiness }: NetworkCaller, isKnown: boolean): void {
  if (!isKnown) throw new GrpcError(Status.notFound, "unknown service");
  void readiness.check().then((isReady) => {
    sendStatus(call, isReady);
    return call.finish();
  });
}

function watch(call: Call, caller: NetworkCaller, isKnown: boolean): void {
  // A watch should outlast its connection's handshake, if its caller may be served.
  const { authorization } = call.headers;
  if (caller.isAllowed(authorization) && !caller.admit(authorization)) return;
  if (isKnown) call.onAbandoned = caller.readiness.watch((isReady) => sendStatus(call, isReady));
  else call.send(HealthCheckResponseSchema, { status: ServingStatus.SERVICE_UNKNOWN });
}

function sendStatus(call: Call, isReady: boolean): void {
  const status = isReady ? ServingStatus.SERVING : ServingStatus.NOT_SERVING;
  call.send(HealthCheckResponseSchema, { status });
}
