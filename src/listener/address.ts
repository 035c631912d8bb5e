import { BlockList, isIPv4, isIPv6 } from "node:net";

export interface NetworkAddress {
  protocol: "ws" | "grpc";
  isSecure: boolean;
  ip: string;
  port: number;
}

export type Address = NetworkAddress | { protocol: "stdio" | "grpc+stdio" };

export function parseAddress(url: string): Address {
  if (url === "stdio" || url === "stdio://") return { protocol: "stdio" };
  if (url === "grpc+stdio://") return { protocol: "grpc+stdio" };
  const isSecure = /^(wss|grpcs):/.test(url);
  const protocol = (["ws", "grpc"] as const).find((scheme) =>
    url.startsWith(`${scheme}${isSecure ? "s" : ""}://`),
  );
  if (!protocol) {
    const expected = "`ws://IP:PORT`, `grpc://IP:PORT`, `grpc+stdio://`, `stdio`, or `stdio://`";
    throw new Error(`unsupported --listen URL \`${url}\`; expected ${expected}`);
  }
  const [, v4 = "", v6 = "", port] = /^\w+:\/\/(?:([\d.]+)|\[(.+)\]):(\d+)$/.exec(url) ?? [];
  if (!(isIPv4(v4) || isIPv6(v6)) || Number(port) > 65_535) {
    const kind = protocol === "ws" ? "websocket" : "gRPC";
    throw new Error(`invalid ${kind} --listen URL \`${url}\`; expected \`${protocol}://IP:PORT\``);
  }
  return { protocol, isSecure, ip: v4 || v6, port: Number(port) };
}

/** As Codex's own host prints it, and as clients take it. */
export function urlOf({ protocol, isSecure, ip, port }: NetworkAddress): string {
  const scheme = (protocol === "ws" ? "ws" : "http") + (isSecure ? "s" : "");
  return `${scheme}://${isIPv6(ip) ? `[${ip}]` : ip}:${port}`;
}

export function isLoopback(ip: string): boolean {
  const loopback = new BlockList();
  loopback.addSubnet("127.0.0.0", 8);
  loopback.addAddress("::1", "ipv6");
  return loopback.check(ip, isIPv6(ip) ? "ipv6" : "ipv4");
}
