// Tools run outside the sandbox, with the rights of whoever runs sealrun.
import { readFile } from "node:fs/promises";

export async function list_orders({ customer }) {
  const orders = JSON.parse(await readFile(new URL("orders.json", import.meta.url), "utf8"));
  return orders.filter((order) => order.customer === customer);
}
