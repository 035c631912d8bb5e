// A program with a real dependency. Bundle it into one file, review that file, and pin it.
import _ from "lodash";

const orders = await tools.list_orders({ customer: "acme" });
text(`net: ${_.sumBy(orders, (order) => order.quantity * order.unitPrice)}`);
