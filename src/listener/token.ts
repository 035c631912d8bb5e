import { hash, timingSafeEqual } from "node:crypto";

/** Gives the client that holds a header's token. It compares digests, so that its time shows nothing. */
export function bearerCheck(clients: Map<string, string>) {
  const known = [...clients].map(([token, client]) => ({ client, digest: digestOf(token) }));
  return (authorization = ""): string | undefined => {
    const presented = digestOf(/^bearer +(.*)$/i.exec(authorization)?.[1] ?? "");
    return known.filter(({ digest }) => timingSafeEqual(presented, digest))[0]?.client;
  };
}

const digestOf = (token: string) => hash("sha256", token, "buffer");
