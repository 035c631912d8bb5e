import { hash, timingSafeEqual } from "node:crypto";

/** Compares digests, so that the time taken shows neither the token nor its length. */
export function bearerCheck(token: string): (authorization: string | undefined) => boolean {
  const expected = hash("sha256", token, "buffer");
  return (authorization = "") => {
    const presented = /^bearer +(.*)$/i.exec(authorization)?.[1] ?? "";
    return timingSafeEqual(hash("sha256", presented, "buffer"), expected);
  };
}
