import { execFileSync } from "node:child_process";

const NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"];

/** Writes NAME.crt and NAME.key: an authority, or a certificate from one for `altNames`. */
export function makeCertificate(scratch, name, authority, altNames = "IP:127.0.0.1,DNS:localhost") {
  const issued = authority
    ? [
        "-CA",
        `${authority}.crt`,
        "-CAkey",
        `${authority}.key`,
        "-addext",
        `subjectAltName=${altNames}`,
      ]
    : ["-addext", "basicConstraints=critical,CA:true"];
  const files = ["-keyout", `${name}.key`, "-out", `${name}.crt`, "-config", "/dev/null"];
  execFileSync(
    "openssl",
    ["req", "-x509", ...NEW_KEY, ...files, "-subj", `/CN=${name}`, ...issued],
    { cwd: scratch.root, stdio: "pipe" },
  );
  return { cert: scratch.read(`${name}.crt`), key: scratch.read(`${name}.key`) };
}
